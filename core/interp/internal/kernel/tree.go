package kernel

import (
	"math"
	"slices"
)

// treeNode is a branch, or a leaf if it has no test.
type treeNode struct {
	test          func(x, threshold float64) bool
	feature       int
	threshold     float64
	missingPasses bool
	pass, fail    *treeNode
	votes         []vote
}

// vote is what a leaf gives to one score.
type vote struct {
	column int
	weight float64
}

// readTrees returns the root of each tree, which is its first node. Prefix starts the names of the leaves' attributes.
func readTrees(c *Call, prefix string) (roots []*treeNode) {
	tests := map[string]func(x, threshold float64) bool{
		"BRANCH_LEQ": func(x, t float64) bool { return x <= t },
		"BRANCH_LT":  func(x, t float64) bool { return x < t },
		"BRANCH_GTE": func(x, t float64) bool { return x >= t },
		"BRANCH_GT":  func(x, t float64) bool { return x > t },
		"BRANCH_EQ":  func(x, t float64) bool { return x == t },
		"BRANCH_NEQ": func(x, t float64) bool { return x != t },
		"LEAF":       nil,
	}
	trees, ids, modes := c.ints("nodes_treeids"), c.ints("nodes_nodeids"), c.Node.Attr("nodes_modes").Texts()
	features, thresholds, missing := c.ints("nodes_featureids"), c.floats("nodes_values"), c.ints("nodes_missing_value_tracks_true")
	nodes, byID := make([]treeNode, len(trees)), make(map[[2]int]*treeNode, len(trees))
	for i, tree := range trees {
		nodes[i] = treeNode{
			test: pick("a node's mode", modes[i], tests), feature: features[i], threshold: thresholds[i],
			missingPasses: at(missing, i, 0) != 0,
		}
		byID[[2]int{tree, ids[i]}] = &nodes[i]
		if i == 0 || tree != trees[i-1] {
			roots = append(roots, &nodes[i])
		}
	}
	find := func(tree, id int) *treeNode {
		n := byID[[2]int{tree, id}]
		if n == nil {
			refuse("tree %d has no node %d", tree, id)
		}
		return n
	}
	passes, fails := c.ints("nodes_truenodeids"), c.ints("nodes_falsenodeids")
	for i, tree := range trees {
		if nodes[i].test != nil {
			nodes[i].pass, nodes[i].fail = find(tree, passes[i]), find(tree, fails[i])
		}
	}
	leaves, columns, weights := c.ints(prefix+"_nodeids"), c.ints(prefix+"_ids"), c.floats(prefix+"_weights")
	for i, tree := range c.ints(prefix + "_treeids") {
		leaf := find(tree, leaves[i])
		leaf.votes = append(leaf.votes, vote{columns[i], weights[i]})
	}
	return roots
}

// leaf follows a sample down from n. A path of more steps than there are nodes is a cycle.
func (n *treeNode) leaf(sample []float64, nodes int) *treeNode {
	for range nodes {
		if n.test == nil {
			return n
		}
		if x := sample[n.feature]; n.test(x, n.threshold) || n.missingPasses && math.IsNaN(x) {
			n = n.pass
		} else {
			n = n.fail
		}
	}
	refuse("a tree has a cycle")
	return nil
}

func treeScores(c *Call, prefix string, width int) table {
	x, roots, base, nodes := c.samples(), readTrees(c, prefix), c.floats("base_values"), len(c.Node.Ints("nodes_treeids"))
	c.require(len(base) == 0 || len(base) == width, "it has %d base values for %d scores", len(base), width)
	sum := func(a, b float64) float64 { return a + b }
	combine := choose(c, "aggregate_function", "SUM", map[string]func(a, b float64) float64{
		"SUM": sum, "AVERAGE": sum, "MIN": math.Min, "MAX": math.Max,
	})
	share := 1.0
	if c.Node.Text("aggregate_function", "") == "AVERAGE" {
		share /= float64(len(roots))
	}
	scores := c.newTable(x.rows, width)
	c.each(x.rows, len(roots), func(i int) {
		row, voted := scores.row(i), make([]bool, width)
		for _, root := range roots {
			for _, v := range root.leaf(x.row(i), nodes).votes {
				if voted[v.column] {
					v.weight = combine(row[v.column], v.weight)
				}
				row[v.column], voted[v.column] = v.weight, true
			}
		}
		for k := range row {
			row[k] = row[k]*share + at(base, k, 0)
		}
	})
	return scores
}

func treeClassifier(c *Call) {
	const labels = "classlabels_int64s"
	classes := c.classCount(labels)
	if classes != 2 || slices.Contains(c.Node.Ints("class_ids"), 1) {
		scores := treeScores(c, "class", classes)
		c.setLabels(scores, labels)
		c.setScores(1, scores)
		return
	}
	// Exporters give one score for two classes, that of the second. ONNX Runtime takes it for a
	// probability if no weight is negative, and for a margin otherwise.
	second, total := treeScores(c, "class", 1), 1.0
	if slices.ContainsFunc(c.floats("class_weights"), func(weight float64) bool { return weight < 0 }) {
		total = 0
	}
	scores := c.newTable(second.rows, 2)
	for i, score := range second.numbers {
		copy(scores.row(i), []float64{total - score, score})
	}
	c.setLabels(scores, labels)
	if total == 0 && c.Node.Text("post_transform", "") == "LOGISTIC" {
		logistic(scores.numbers)
	}
	c.setTable(1, scores)
}
