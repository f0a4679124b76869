package layout

import (
	"cmp"
	"math"
	"slices"
)

// column is vertices in successive ranks that are drawn on one vertical line.
type column struct {
	x           float64
	left, right []spacing // the columns beside it
	links       []*column // those that its wires lead to
}

type spacing struct {
	column   *column
	distance float64
}

// placeAcross gives each vertex its X, and returns the width of the drawing.
func (d *drawing) placeAcross() (width float64) {
	const rounds = 40
	columns := d.columns()
	pack(columns)
	for range rounds {
		for _, c := range columns {
			c.relax()
		}
		slices.Reverse(columns)
	}
	left, right := math.Inf(1), math.Inf(-1)
	for _, v := range slices.Concat(d.ranks...) {
		left, right = min(left, v.column.x-v.Width/2), max(right, v.column.x+v.Width/2)
	}
	for _, v := range slices.Concat(d.ranks...) {
		v.X = v.column.x - left + margin
	}
	return max(right-left, 0) + 2*margin
}

// columns aligns the vertices, and returns the columns so that each comes after those on its left.
func (d *drawing) columns() []*column {
	var all []*column
	d.measurePaths()
	for _, rank := range d.ranks {
		align(rank)
		for i, v := range rank {
			if v.column == nil {
				v.column = &column{}
				all = append(all, v.column)
			}
			if i > 0 {
				keepApart(rank[i-1], v)
			}
			for _, u := range v.above {
				if u.column != v.column {
					u.column.links, v.column.links = append(u.column.links, v.column), append(v.column.links, u.column)
				}
			}
		}
	}
	return leftToRight(all)
}

func keepApart(left, right *vertex) {
	distance := (left.Width+right.Width)/2 + wireGap
	if left.box && right.box {
		distance += boxGap - wireGap
	}
	if known := left.column.right; len(known) > 0 && known[len(known)-1] == (spacing{right.column, distance}) {
		return // columns often run side by side for many ranks
	}
	left.column.right = append(left.column.right, spacing{right.column, distance})
	right.column.left = append(right.column.left, spacing{left.column, distance})
}

func leftToRight(columns []*column) (sorted []*column) {
	waiting := map[*column]int{}
	for _, c := range columns {
		if waiting[c] = len(c.left); len(c.left) == 0 {
			sorted = append(sorted, c)
		}
	}
	for i := 0; i < len(sorted); i++ {
		for _, s := range sorted[i].right {
			if waiting[s.column]--; waiting[s.column] == 0 {
				sorted = append(sorted, s.column)
			}
		}
	}
	return sorted
}

// measurePaths sets each vertex's depth and height.
func (d *drawing) measurePaths() {
	vertices := slices.Concat(d.ranks...)
	for _, v := range vertices {
		if v.box {
			v.depth++
		}
		for _, lower := range v.below {
			lower.depth = max(lower.depth, v.depth)
		}
	}
	for _, v := range slices.Backward(vertices) {
		if v.box {
			v.height++
		}
		for _, upper := range v.above {
			upper.height = max(upper.height, v.height)
		}
	}
}

// align puts vertices in the column of a neighbour above. Links on longer paths go first, which
// makes a network's backbone straight, and no two that are taken may cross or meet.
func align(rank []*vertex) {
	type candidate struct {
		upper, lower *vertex
		length       int
		offCentre    int // among the links of the same vertices
	}
	var candidates, taken []candidate
	for _, v := range rank {
		for _, u := range v.above {
			candidates = append(candidates, candidate{u, v, u.depth + v.height, offCentre(u, v.above) + offCentre(v, u.below)})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(b.length-a.length, a.offCentre-b.offCentre) })
	for _, c := range candidates {
		at, met := slices.BinarySearchFunc(taken, c, func(a, b candidate) int { return a.lower.index - b.lower.index })
		if !met && (at == 0 || taken[at-1].upper.index < c.upper.index) && (at == len(taken) || taken[at].upper.index > c.upper.index) {
			taken, c.lower.column = slices.Insert(taken, at, c), c.upper.column
		}
	}
}

// offCentre is how far a vertex is from the middle of the first and last of its siblings.
func offCentre(v *vertex, siblings []*vertex) int {
	offset := 2*v.index - siblings[0].index - siblings[len(siblings)-1].index
	return max(offset, -offset)
}

// pack puts each column midway between its places when all are pushed left and when all are pushed right.
func pack(columns []*column) {
	pushedLeft := make([]float64, len(columns))
	for i, c := range columns {
		for _, s := range c.left {
			c.x = max(c.x, s.column.x+s.distance)
		}
		pushedLeft[i] = c.x
	}
	for _, c := range slices.Backward(columns) {
		c.x = 0
		for _, s := range c.right {
			c.x = min(c.x, s.column.x-s.distance)
		}
	}
	for i, c := range columns {
		c.x = (c.x + pushedLeft[i]) / 2
	}
}

// relax moves a column towards those that it is wired to, as far as its neighbours allow.
func (c *column) relax() {
	if len(c.links) == 0 {
		return
	}
	c.x = 0
	for _, other := range c.links {
		c.x += other.x / float64(len(c.links))
	}
	for _, s := range c.left {
		c.x = max(c.x, s.column.x+s.distance)
	}
	for _, s := range c.right {
		c.x = min(c.x, s.column.x-s.distance)
	}
}
