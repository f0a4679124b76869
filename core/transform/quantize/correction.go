package quantize

// correction adds to a layer's bias what the rounding of its weights takes away on average: each
// weight's error times the mean of the input channel that it multiplies. Inputs are seldom centred
// on zero, so that shift is often the larger part of the error.
type correction struct {
	*layer
	dims       []int64 // of the weight
	kernel     int64   // the elements that share an input and an output channel
	groupWidth int64   // in output channels
	done       int64   // elements so far
}

// corrections returns one for each layer whose input has its channels on axis 1 and uses each of
// them evenly, as a transposed convolution does not.
func (w *weight) corrections() (all []*correction) {
	dims := w.tensor.Dims
	kernel := w.tensor.Count() / dims[0] / dims[1]
	for _, l := range w.layers {
		groups := max(l.node.Int("group", 1), 1)
		even := l.node.Is("Conv", "Gemm") && l.node.Int("transA", 0) == 0
		if l.bias != nil && even && int64(len(l.input.means)) == dims[1-l.axis]*groups {
			all = append(all, &correction{layer: l, dims: dims, kernel: kernel, groupWidth: dims[l.axis] / groups})
		}
	}
	return all
}

// add takes the errors of the next elements of the weight.
func (c *correction) add(lost []float32) {
	for len(lost) > 0 {
		n, pair := min(c.kernel-c.done%c.kernel, int64(len(lost))), c.done/c.kernel
		place := [2]int64{pair / c.dims[1], pair % c.dims[1]}
		output, input := place[c.axis], place[1-c.axis]
		var sum float32
		for _, x := range lost[:n] {
			sum += x
		}
		c.bias[output] += sum * c.input.means[output/c.groupWidth*c.dims[1-c.axis]+input]
		lost, c.done = lost[n:], c.done+n
	}
}
