package layout

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// order arranges each rank from left to right, for few crossings.
func (d *drawing) order() {
	const sweeps = 12
	ties := rand.New(rand.NewPCG(1, 1)) // a tie that always fell one way could hide a better order
	d.fillRanks()
	best, fewest := d.copyRanks(), d.crossings()
	for sweep := 0; sweep < sweeps && fewest > 0; sweep++ {
		if sweep%2 == 0 {
			for _, rank := range d.ranks {
				sortByNeighbours(rank, ties, func(v *vertex) []*vertex { return v.above })
			}
		} else {
			for _, rank := range slices.Backward(d.ranks) {
				sortByNeighbours(rank, ties, func(v *vertex) []*vertex { return v.below })
			}
		}
		if crossings := d.crossings(); crossings < fewest {
			best, fewest = d.copyRanks(), crossings
		}
	}
	d.ranks = best
	for _, rank := range d.ranks {
		number(rank)
	}
}

// fillRanks lists the vertices in the order of a depth-first search, which keeps each branch and
// each separate part of the graph together.
func (d *drawing) fillRanks() {
	stack := slices.Clone(d.boxes)
	slices.Reverse(stack)
	for len(stack) > 0 {
		v := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; v.listed {
			continue
		}
		v.listed = true
		for len(d.ranks) <= v.rank {
			d.ranks = append(d.ranks, nil)
		}
		v.index, d.ranks[v.rank] = len(d.ranks[v.rank]), append(d.ranks[v.rank], v)
		for _, next := range slices.Backward(slices.Concat(v.below, v.above)) {
			stack = append(stack, next)
		}
	}
}

func (d *drawing) copyRanks() [][]*vertex {
	ranks := make([][]*vertex, len(d.ranks))
	for i, rank := range d.ranks {
		ranks[i] = slices.Clone(rank)
	}
	return ranks
}

func number(rank []*vertex) {
	for i, v := range rank {
		v.index = i
	}
}

// sortByNeighbours sorts a rank by the mean place of each vertex's neighbours on one side. A vertex
// that has none stays where it is.
func sortByNeighbours(rank []*vertex, ties *rand.Rand, side func(*vertex) []*vertex) {
	type keyed struct {
		vertex *vertex
		mean   float64
	}
	movable := make([]keyed, 0, len(rank))
	for _, v := range rank {
		sum := 0
		for _, neighbour := range side(v) {
			sum += neighbour.index
		}
		if count := len(side(v)); count > 0 {
			movable = append(movable, keyed{v, float64(sum) / float64(count)})
		}
	}
	ties.Shuffle(len(movable), func(i, j int) { movable[i], movable[j] = movable[j], movable[i] })
	slices.SortStableFunc(movable, func(a, b keyed) int { return cmp.Compare(a.mean, b.mean) })
	for i, v := range rank {
		if len(side(v)) > 0 {
			rank[i], movable = movable[0].vertex, movable[1:]
		}
	}
	number(rank)
}

// crossings counts, for each link, the links from further left that end further right.
func (d *drawing) crossings() (count int) {
	for r := 1; r < len(d.ranks); r++ {
		width := len(d.ranks[r])
		ends := make([]int, width+1) // a Fenwick tree of the links so far, by their ends from the right
		for _, v := range d.ranks[r-1] {
			for _, lower := range v.below {
				for i := width - lower.index - 1; i > 0; i -= i & -i {
					count += ends[i]
				}
			}
			for _, lower := range v.below {
				for i := width - lower.index; i <= width; i += i & -i {
					ends[i]++
				}
			}
		}
	}
	return count
}
