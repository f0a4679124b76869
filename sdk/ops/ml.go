package ops

import (
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

func mlRules() rules {
	return rules{
		"Binarizer": sameShape, "Imputer": sameShape, "Normalizer": sameShape, "Scaler": sameShape,
		"ArrayFeatureExtractor": arrayFeatureExtractor, "CastMap": castMap, "CategoryMapper": categoryMapper,
		"DictVectorizer": dictVectorizer, "LabelEncoder": labelEncoder, "OneHotEncoder": oneHotEncoder, "ZipMap": zipMap,
		"LinearClassifier": linearClassifier, "SVMClassifier": svmClassifier,
		"TreeEnsembleClassifier": treeClassifier, "TreeEnsembleRegressor": treeRegressor, "TreeEnsemble": treeEnsemble,
	}
}

// list returns the element type and the length of the one list that the node has among those whose
// names start with a prefix, such as keys_strings and keys_int64s.
func (c *call) list(prefix string) (ir.DataType, ir.Dim) {
	var found *ir.Tensor
	for _, formal := range c.sig.Attributes {
		if !strings.HasPrefix(formal.Name, prefix) {
			continue
		}
		if t := ConstantValue(c.given(formal.Name)); t != nil && t.Count() > 0 {
			if found != nil {
				c.failAttrf("it has more than one of the attributes %s*", prefix)
			}
			found = t
		}
	}
	if found == nil {
		c.failAttrf("it needs one of the attributes %s*", prefix)
	}
	return found.Elem, ir.Fixed(found.Count())
}

// samples returns the number of rows in the first input, where a vector is one.
func (c *call) samples() ir.Dim {
	if len(c.shapeOr(0, nil)) == 1 {
		return one
	}
	return c.shapeOfRank(0, 2)[0]
}

func arrayFeatureExtractor(c *call) {
	x := c.shapeOfMinRank(0, 1)
	c.need(len(x) > 1) // runtimes disagree about a vector
	c.setShape(0, with(x, len(x)-1, product(c.shapeOr(1, unknowns(1))...))...)
}

func castMap(c *call) {
	elems := map[string]ir.DataType{"TO_FLOAT": ir.Float32, "TO_STRING": ir.String, "TO_INT64": ir.Int64}
	c.setElem(0, elems[c.choice("cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")])
}

// swapLabels is the rule of an operator that turns strings into numbers, and numbers into strings.
func swapLabels(c *call) {
	c.setElem(0, map[ir.DataType]ir.DataType{ir.String: ir.Int64, ir.Int64: ir.String}[c.elem(0)])
	sameShape(c)
}

func categoryMapper(c *call) {
	_, numbers := c.list("cats_int64s")
	_, names := c.list("cats_strings")
	c.unify("the lengths of cats_int64s and cats_strings", numbers, names)
	swapLabels(c)
}

func dictVectorizer(c *call) { c.setElem(0, c.element().Elem) }

func labelEncoder(c *call) {
	if c.sig.Since == 1 {
		swapLabels(c)
		return
	}
	key, keys := c.list("keys_")
	value, values := c.list("values_")
	c.unify("the numbers of keys and values", keys, values)
	if c.elem(0) != ir.Undefined && c.elem(0) != key {
		c.failTypef("the input is %v, but the keys are %v", c.elem(0), key)
	}
	if t := c.given("default_tensor").Tensor(); t != nil && (t.Elem != value || len(t.Dims) != 1 || t.Count() != 1) {
		c.failAttrf("default_tensor is %v, but must be %v[1]", t.Type(), value)
	}
	c.setElem(0, value)
	sameShape(c)
}

func oneHotEncoder(c *call) {
	_, categories := c.list("cats_")
	c.setShape(0, append(c.shape(0), categories)...)
}

func zipMap(c *call) {
	key, _ := c.list("classlabels_")
	c.samples()
	c.setSequence(0, &ir.Type{Kind: ir.KindMap, Elem: key, Inner: unranked(ir.Float32)})
}

// classify sets a classifier's labels, and returns the number of classes.
func (c *call) classify() ir.Dim {
	label, classes := c.list("classlabels_")
	c.setElem(0, label)
	c.setShape(0, c.samples())
	return classes
}

func linearClassifier(c *call) {
	classes := c.classify()
	// Two classes may share one row of coefficients.
	if rows := len(c.attr("intercepts").Floats()); rows > 0 && (rows != 1 || classes.Size != 2) {
		classes = ir.Fixed(int64(rows))
	}
	c.setShape(1, c.samples(), classes)
}

func svmClassifier(c *call) { c.classify() }

func treeClassifier(c *call) {
	c.expectOneForm()
	classes := c.classify()
	c.need(c.sig.Since >= 3) // exporters of the first version declare scores in many ways
	c.setShape(1, c.samples(), classes)
}

func treeRegressor(c *call) {
	c.expectOneForm()
	c.need(c.given("n_targets") != nil && c.sig.Since >= 3)
	c.setShape(0, c.samples(), ir.Fixed(c.positive("n_targets")))
}

// expectOneForm refuses a list that is given both as floats and as a tensor.
func (c *call) expectOneForm() {
	for _, formal := range c.sig.Attributes {
		if plain, ok := strings.CutSuffix(formal.Name, "_as_tensor"); ok && c.given(plain) != nil && c.given(formal.Name) != nil {
			c.failAttrf("it has both %s and %s", plain, formal.Name)
		}
	}
}

func treeEnsemble(c *call) {
	for _, name := range []string{"nodes_splits", "leaf_weights"} {
		if elem, _ := c.list(name); c.elem(0) != ir.Undefined && elem != c.elem(0) {
			c.failTypef("the input is %v, but %s is %v", c.elem(0), name, elem)
		}
	}
	for _, formal := range c.sig.Attributes {
		for prefix, model := range map[string]string{"nodes_": "nodes_splits", "leaf_": "leaf_weights"} {
			if strings.HasPrefix(formal.Name, prefix) && c.given(formal.Name) != nil {
				_, length := c.list(formal.Name)
				_, want := c.list(model)
				c.unify("the lengths of "+formal.Name+" and "+model, length, want)
			}
		}
	}
	c.setShape(0, c.shapeOfRank(0, 2)[0], ir.Fixed(c.positive("n_targets")))
}
