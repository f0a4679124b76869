package ops

import "github.com/pipeline/pipeline/sdk/ir"

func signalRules() rules {
	return rules{
		"DFT": dft, "STFT": stft, "MelWeightMatrix": melWeightMatrix,
		"HannWindow": taper, "HammingWindow": taper, "BlackmanWindow": taper, "ImageDecoder": imageDecoder,
	}
}

// halfSpectrum is the number of distinct frequencies in a real signal.
func halfSpectrum(length ir.Dim) ir.Dim { return plus(quotient(length, ir.Fixed(2)), 1) }

// length returns an input that is one size.
func (c *call) length(i int) ir.Dim {
	c.expect(i)
	return c.size(c.sig.Input(i).Name, c.single(i))
}

func dft(c *call) {
	x, oneSided, inverse := c.shapeOfMinRank(0, 2), c.flag("onesided"), c.flag("inverse")
	last, parts := len(x)-1, ir.Fixed(2)
	switch {
	case oneSided && inverse:
		c.expect(0, with(x, last, parts)...)
		parts = one
	case oneSided:
		c.expect(0, with(x, last, one)...)
	}
	given := number(-2)
	if c.has(2) {
		c.expect(2)
		given = c.single(2)
	} else if c.sig.Since < 20 {
		given = number(c.int("axis"))
	}
	if !given.Known {
		if oneSided || c.has(1) {
			x = unknowns(len(x))
		}
		c.setShape(0, with(x, last, parts)...)
		return
	}
	axis := c.axis(given.Value, len(x))
	if axis == last {
		c.failf("the last axis holds the real and imaginary parts, and cannot be transformed")
	}
	length := x[axis]
	if c.has(1) {
		length = c.length(1)
	} else if oneSided && inverse {
		length = product(plus(length, -1), ir.Fixed(2))
	}
	if oneSided && !inverse {
		length = halfSpectrum(length)
	}
	c.setShape(0, with(with(x, axis, length), last, parts)...)
}

func stft(c *call) {
	x, frame, step := c.shapeOfMinRank(0, 2), c.shapeOfRank(2, 1)[0], c.size("frame_step", c.single(1))
	if c.has(3) {
		frame = c.unify("the window's length and frame_length", frame, c.length(3))
	}
	frames, bins := unknown, frame
	if frame.Known() {
		frames = plus(quotient(plus(x[1], -frame.Size), step), 1)
	}
	// The checker takes an absent onesided for 0, against its own default.
	if c.flag("onesided") && (c.given("onesided") != nil || !c.asReference()) {
		bins = halfSpectrum(frame)
	}
	c.setShape(0, x[0], frames, bins, ir.Fixed(2))
}

func melWeightMatrix(c *call) {
	c.setElem(0, c.elemAttr("output_datatype", ir.Float32))
	c.setShape(0, halfSpectrum(c.length(1)), c.length(0))
}

func taper(c *call) {
	c.setElem(0, c.elemAttr("output_datatype", ir.Float32))
	c.setShape(0, c.length(0))
}

func imageDecoder(c *call) {
	c.shapeOfRank(0, 1)
	c.setShape(0, unknowns(3)...)
}
