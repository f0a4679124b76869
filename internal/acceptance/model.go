package acceptance

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// model is a model that has crossed to or from the plugin.
type model struct {
	wire []byte
	*ir.Outline
	read []string // the files that the call which gave it read
}

func newModel(wire []byte) (*model, error) {
	if len(wire) == 0 {
		return nil, errors.New("the call gave neither a model nor an error")
	}
	outline, err := ir.Peek(wire)
	return &model{wire: wire, Outline: outline}, err
}

func (m *model) dialect() string {
	name, _ := m.Opsets.Dialect()
	return name
}

// produce makes a call that gives a model, and holds the model's references to the rules. From is
// the model that the call takes, if it takes one.
func (s *Suite) produce(ctx context.Context, method pluginpb.Method, path string, from *model) (*model, error) {
	request, allowed := &pluginpb.Request{Path: path}, map[string]bool{}
	if from != nil {
		request.Model = from.wire
		for _, ref := range from.Refs {
			allowed[ref.Path] = true
		}
	}
	result, err := s.call(ctx, method, request)
	if err != nil {
		return nil, err
	}
	m, err := newModel(result.GetModel())
	if err != nil {
		return nil, err
	}
	for _, file := range result.GetRead() {
		m.read, allowed[file.GetPath()] = append(m.read, file.GetPath()), true
	}
	if method == pluginpb.Decode {
		m.read, allowed[path] = append(m.read, path), true
	}
	slices.Sort(m.read)
	m.read = slices.Compact(m.read)
	for _, ref := range m.Refs {
		if !allowed[ref.Path] && !strings.HasPrefix(filepath.Clean(ref.Path), request.Workspace+string(filepath.Separator)) {
			return nil, fmt.Errorf("tensor %q refers to %q, which was not reported as read and is not in the workspace",
				ref.Tensor, ref.Path)
		}
		file, err := files.Stamp(ref.Path)
		if err != nil {
			return nil, err
		}
		if !ref.Within(file.GetSize()) {
			return nil, fmt.Errorf("tensor %q refers to %d bytes at offset %d, out of the bounds of %s (%d bytes)",
				ref.Tensor, ref.Length, ref.Offset, filepath.Base(ref.Path), file.GetSize())
		}
	}
	return m, nil
}

func (s *Suite) decode(ctx context.Context, path string) (*model, error) {
	return s.produce(ctx, pluginpb.Decode, path, nil)
}

// repeats is how often a call is made to see whether its result varies. The order of a small Go map
// often comes out the same twice.
const repeats = 4

// repeatable makes a model several times, and fails if it is malformed or varies.
func repeatable(produce func() (*model, error)) (*model, error) {
	var first *model
	var want *content
	for range repeats {
		m, err := produce()
		if err != nil {
			return nil, err
		}
		got, err := m.content()
		if err != nil {
			return nil, err
		}
		if first == nil {
			first, want = m, got
		} else if got.whole != want.whole {
			return nil, errors.New("it is not deterministic: the same input gave different models")
		}
	}
	return first, nil
}

type digest = [sha256.Size]byte

// content is what a model holds, wherever its tensors lie.
type content struct {
	whole     digest
	operators []string
	weights   map[string]weight
}

type weight struct {
	kind   string
	values digest
}

func (m *model) content() (*content, error) {
	graph, err := ir.Unmarshal(m.wire)
	if err != nil {
		return nil, err
	}
	store := ir.NewStore(context.Background(), "", nil)
	defer store.Close()
	for _, t := range graph.Tensors() {
		if err := t.Check(); err != nil {
			return nil, fmt.Errorf("tensor %q %w", t.Name, err)
		}
		hash := sha256.New()
		fmt.Fprintf(hash, "%q", t.Strings)
		if _, err := io.Copy(hash, store.Open(t)); err != nil {
			return nil, err
		}
		t.Ref, t.Raw = nil, hash.Sum(nil)
	}
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(graph.Proto())
	c := &content{whole: sha256.Sum256(wire), weights: map[string]weight{}}
	for _, w := range graph.Weights() {
		c.weights[w.Name] = weight{w.Type().String(), digest(w.Raw)}
	}
	for g := range graph.Graphs() {
		for n := range g.Nodes() {
			c.operators = append(c.operators, n.Op)
		}
	}
	return c, err
}
