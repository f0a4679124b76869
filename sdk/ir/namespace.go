package ir

import "strconv"

// namespace hands out value names that are unique among a graph and all graphs nested in it.
// It is filled on first use, since most models are only read.
type namespace struct {
	roots []*Graph
	taken map[string]int // to the last number tried after that name
}

func (s *namespace) fill() {
	if s.taken != nil {
		return
	}
	s.taken = map[string]int{"": 0}
	for _, root := range s.roots {
		for g := range root.Graphs() {
			for v := range g.Values() {
				s.taken[v.name] = 0
			}
		}
	}
}

func (s *namespace) reserve(name string) {
	s.fill()
	if _, ok := s.taken[name]; !ok {
		s.taken[name] = 0
	}
}

func (s *namespace) fresh(hint string) string {
	s.fill()
	name := hint
	for {
		if _, ok := s.taken[name]; !ok {
			s.taken[name] = 0
			return name
		}
		s.taken[hint]++
		name = hint + "_" + strconv.Itoa(s.taken[hint])
	}
}

// handedOut reports whether an edited graph may have a value of that name.
func (s *namespace) handedOut(name string) bool {
	_, ok := s.taken[name]
	return ok
}
