package ops

// This file follows arithmetic on shapes. A term with a name is a size, so it is never negative.

// arithmetic makes the rule of a binary operator whose results may be shapes.
func arithmetic(apply func(a, b Term) Term) rule {
	return func(c *call) {
		broadcastAll(c)
		c.combine(func(t []Term) Term { return apply(t[0], t[1]) })
	}
}

// combine works out each element of the output from the matching elements of all inputs.
func (c *call) combine(apply func(operands []Term) Term) {
	if !c.follows() {
		return
	}
	results := make([]Term, product(c.out[0].Type.Shape...).Size)
	inputs := mapped(c.in, func(in Info) []Term {
		terms, ok := in.Elements()
		c.need(ok && (len(terms) == 1 || len(terms) == len(results)))
		return terms
	})
	for i := range results {
		results[i] = apply(mapped(inputs, func(terms []Term) Term { return terms[i%len(terms)] }))
	}
	c.setElements(results)
}

func where(c *call) {
	broadcastAll(c)
	c.combine(func(t []Term) Term {
		switch {
		case !t[0].Known:
			return Term{}
		case t[0].Value != 0:
			return t[1]
		}
		return t[2]
	})
}

func not(c *call) {
	sameShape(c)
	c.combine(func(t []Term) Term { return negated(t[0]) })
}

func truth(b bool) Term {
	if b {
		return number(1)
	}
	return number(0)
}

func negated(t Term) Term {
	if !t.Known {
		return Term{}
	}
	return truth(t.Value == 0)
}

func addTerms(a, b Term) Term {
	if a.Known && b.Known {
		return number(a.Value + b.Value)
	}
	return termOf(sum(a.Dim(), b.Dim()))
}

func subTerms(a, b Term) Term {
	switch {
	case b.Known:
		return addTerms(a, number(-b.Value))
	case Same(a.Dim(), b.Dim()):
		return number(0)
	}
	return Term{}
}

func mulTerms(a, b Term) Term {
	if a.Known && b.Known {
		return number(a.Value * b.Value)
	}
	return termOf(product(a.Dim(), b.Dim()))
}

func divTerms(a, b Term) Term {
	if a.Known && b.Known && b.Value != 0 {
		return number(a.Value / b.Value)
	}
	return termOf(quotient(a.Dim(), b.Dim()))
}

func equalTerms(a, b Term) Term {
	switch {
	case a.Known && b.Known:
		return truth(a.Value == b.Value)
	case Same(a.Dim(), b.Dim()):
		return truth(true)
	case a.Name != "" && b.Value < 0, b.Name != "" && a.Value < 0:
		return truth(false)
	}
	return Term{}
}
