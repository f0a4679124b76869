package ops

func trainingRules() rules {
	return rules{"Adagrad": optimizer(3), "Momentum": optimizer(3), "Adam": optimizer(4)}
}

// optimizer makes the rule of an operator that takes a rate, a step, and so many groups of tensors,
// and gives all the groups back but the second, which is the gradients.
func optimizer(groups int) rule {
	return func(c *call) {
		tensors := c.in[2:]
		size := len(tensors) / groups
		if len(tensors)%groups != 0 || len(c.out) != len(tensors)-size {
			c.failTypef("its %d inputs and %d outputs do not form groups of %d", len(tensors), len(c.out), groups)
		}
		for i := range c.out {
			c.setType(i, tensors[i+min(i/size, 1)*size].Type)
		}
	}
}
