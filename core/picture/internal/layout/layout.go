// Package layout owns the geometry of a layered drawing of a directed graph, from top to bottom.
// It follows Sugiyama's steps: rank the boxes, order each rank, then place them.
//
// The libraries that do this in Go embed Graphviz as WebAssembly or dagre as JavaScript. Linking
// either slows the start of every command and plugin process.
package layout

import (
	"fmt"
	"slices"
)

// MaxPoints bounds the boxes, and the bends and ends of wires, in one drawing.
const MaxPoints = 400_000

// ErrTooLarge refuses a graph whose wires pass too many ranks.
var ErrTooLarge = fmt.Errorf("its wires would have more than %d bends and ends", MaxPoints)

// The space around things.
const (
	margin  = 16.0
	boxGap  = 20.0
	wireGap = 12.0
	rankGap = 14.0
)

// Rect is a size that the caller gives, and the centre that [Arrange] finds for it.
type Rect struct{ X, Y, Width, Height float64 }

// Point is a place in the drawing.
type Point struct{ X, Y float64 }

// Wire leads from one box to others, by their indices. It has one label and one trunk, from which
// it branches. It must not lead to its own source.
type Wire struct {
	From  int
	To    []int
	Label Rect
	// Paths is set by Arrange. Each ends at the edge of one target, and starts at the source's edge
	// or on another of them. A path is vertical at each of its points.
	Paths [][]Point
}

// vertex is a box, a label, or a place where a wire passes a rank.
type vertex struct {
	*Rect
	box          bool
	rank, index  int
	above, below []*vertex // its neighbours in the next ranks
	column       *column
	listed       bool // in its rank
	// The most boxes on a path that ends here, and on one that starts here.
	depth, height int
}

// trunk is the vertices of a wire, from its label on, one in each rank.
type trunk struct {
	wire     *Wire
	vertices []*vertex
	targets  []*vertex
}

type drawing struct {
	boxes  []*vertex
	trunks []trunk
	ranks  [][]*vertex
	bands  []float64 // the height of each rank
}

// Arrange places the boxes and wires, and returns the size of the drawing. The wires may form cycles.
func Arrange(boxes []Rect, wires []Wire) (width, height float64, _ error) {
	d := &drawing{}
	for i, rank := range rankBoxes(len(boxes), wires) {
		d.boxes = append(d.boxes, &vertex{Rect: &boxes[i], box: true, rank: 2 * rank}) // labels take the odd ranks
	}
	if err := d.addWires(wires); err != nil {
		return 0, 0, err
	}
	d.order()
	width, height = d.placeAcross(), d.placeDown()
	for _, t := range d.trunks {
		d.route(t)
	}
	return width, height, nil
}

// addWires gives each wire a trunk for its targets further down, and one for those further up.
func (d *drawing) addWires(wires []Wire) error {
	points := len(d.boxes)
	for i := range wires {
		w := &wires[i]
		source, label := d.boxes[w.From], &w.Label
		for _, step := range []int{1, -1} {
			t, length := trunk{wire: w}, 0
			for _, to := range w.To {
				if distance := (d.boxes[to].rank - source.rank) * step; distance > 0 {
					t.targets, length = append(t.targets, d.boxes[to]), max(length, distance-1)
				}
			}
			if points += length + len(t.targets); points > MaxPoints {
				return ErrTooLarge
			}
			for last := source; len(t.vertices) < length; label = new(Rect) {
				next := &vertex{Rect: label, rank: last.rank + step}
				link(last, next)
				t.vertices, last = append(t.vertices, next), next
			}
			for _, target := range t.targets {
				link(t.vertices[t.branchAt(target)], target)
			}
			d.trunks = append(d.trunks, t)
		}
	}
	return nil
}

func link(a, b *vertex) {
	if a.rank > b.rank {
		a, b = b, a
	}
	a.below, b.above = append(a.below, b), append(b.above, a)
}

// branchAt returns the index of the vertex from which the trunk reaches a target.
func (t trunk) branchAt(target *vertex) int {
	distance := target.rank - t.vertices[0].rank
	return max(distance, -distance) - 1
}

// placeDown gives each rank its height, with more room before a rank that wires cross far to reach.
func (d *drawing) placeDown() (height float64) {
	const slope, mostExtra = 0.08, 120.0
	y := margin - rankGap
	for _, rank := range d.ranks {
		band, reach := 0.0, 0.0
		for _, v := range rank {
			band = max(band, v.Height)
			for _, u := range v.above {
				reach = max(reach, u.X-v.X, v.X-u.X)
			}
		}
		y += rankGap + min(reach*slope, mostExtra)
		for _, v := range rank {
			v.Y = y + band/2
		}
		y, d.bands = y+band, append(d.bands, band)
	}
	return y + margin
}

// route adds a trunk's paths to its wire, the longest first.
func (d *drawing) route(t trunk) {
	slices.SortStableFunc(t.targets, func(a, b *vertex) int { return t.branchAt(b) - t.branchAt(a) })
	source := d.boxes[t.wire.From]
	for i, target := range t.targets {
		down := float64(t.vertices[0].rank - source.rank) // 1 or -1
		enter := func(v *vertex, x float64) Point { return Point{x, v.Y - down*d.bands[v.rank]/2} }
		leave := func(v *vertex, x float64) Point { return Point{x, v.Y + down*d.bands[v.rank]/2} }
		var path []Point
		branch := t.vertices[t.branchAt(target)]
		if i == 0 {
			x := port(source, t.vertices[0], down)
			path = append(path, Point{x, source.Y + down*source.Height/2}, leave(source, x))
			for _, v := range t.vertices[:len(t.vertices)-1] {
				path = append(path, enter(v, v.X), leave(v, v.X))
			}
			path = append(path, enter(branch, branch.X))
		}
		x := port(target, branch, -down)
		path = append(path, leave(branch, branch.X), enter(target, x), Point{x, target.Y - down*target.Height/2})
		t.wire.Paths = append(t.wire.Paths, straighten(path))
	}
}

// port returns where a wire meets a box's bottom (side 1) or top (side -1). It leans towards the
// wire's next vertex, so that several wires fan out in their order.
func port(box, next *vertex, side float64) float64 {
	neighbours := box.below
	if side < 0 {
		neighbours = box.above
	}
	if len(neighbours) == 1 {
		return box.X
	}
	offset, half := next.X-box.X, 0.45*box.Width
	return box.X + half*offset/(max(offset, -offset)+box.Width)
}

// straighten drops the points inside vertical runs.
func straighten(path []Point) []Point {
	var kept []Point
	for _, p := range path {
		if n := len(kept); n >= 2 && kept[n-2].X == p.X && kept[n-1].X == p.X {
			kept = kept[:n-1]
		}
		kept = append(kept, p)
	}
	return slices.Compact(kept)
}
