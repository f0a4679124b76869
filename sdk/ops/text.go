package ops

import "slices"

func textRules() rules {
	return rules{"StringNormalizer": stringNormalizer, "StringSplit": stringSplit, "TfIdfVectorizer": tfIdfVectorizer}
}

func stringNormalizer(c *call) {
	if len(c.shape(0)) == 1 {
		c.setShape(0, unknown)
		return
	}
	c.expect(0, one, unknown)
	c.setShape(0, one, unknown)
}

func stringSplit(c *call) {
	c.setShape(0, append(c.shape(0), unknown)...)
	c.setShape(1, c.shape(0)...)
}

func tfIdfVectorizer(c *call) {
	indexes := c.attr("ngram_indexes").Ints()
	if len(indexes) == 0 || slices.Min(indexes) < 0 {
		c.failAttrf("ngram_indexes must have values, and no negative one")
	}
	width := plus(number(slices.Max(indexes)).Dim(), 1)
	if len(c.shape(0)) == 1 {
		c.setShape(0, width)
		return
	}
	c.setShape(0, c.shapeOfRank(0, 2)[0], width)
}
