package prototxt

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pipeline/pipeline/sdk/diag"
)

// scanner reads the tokens of a text, and collects the comments between them.
type scanner struct {
	text   string
	syntax Syntax
	offset int

	pos      Pos // of the byte at counted
	counted  int
	comments []string // on lines of their own, not yet given to a field
	beside   *string  // takes a comment on the current line
}

func (s *scanner) peek() byte {
	if s.atEnd() {
		return 0
	}
	return s.text[s.offset]
}

func (s *scanner) atEnd() bool { return s.offset >= len(s.text) }

func (s *scanner) here() Pos {
	s.pos.Column += utf8.RuneCountInString(s.text[s.counted:s.offset])
	s.counted = s.offset
	return s.pos
}

func errorAt(pos Pos, format string, args ...any) diag.Diagnostic {
	return diag.Errorf("caffe.syntax", format, args...).At(diag.Place{Line: pos.Line, Column: pos.Column})
}

// unexpected describes the next character, where something else was wanted.
func (s *scanner) unexpected(wanted string) diag.Diagnostic {
	if s.atEnd() {
		return errorAt(s.here(), "expected %s, but the file ends", wanted)
	}
	r, _ := utf8.DecodeRuneInString(s.text[s.offset:])
	if r >= utf8.RuneSelf {
		return errorAt(s.here(), "expected %s, but found %#U", wanted, r).
			WithHint("outside strings and comments a prototxt is plain ASCII; retype the character")
	}
	return errorAt(s.here(), "expected %s, but found %q", wanted, r)
}

// skip moves to the next token.
func (s *scanner) skip() {
	blank := false // nothing but space so far on this line
	for !s.atEnd() {
		switch s.peek() {
		case ' ', '\t', '\r', '\v', '\f':
			s.offset++
		case '\n':
			if last := len(s.comments) - 1; blank && (last < 0 || s.comments[last] != "") {
				s.comments = append(s.comments, "")
			}
			s.offset++
			s.pos, s.counted, s.beside, blank = Pos{s.pos.Line + 1, 1}, s.offset, nil, true
		case '#':
			s.comment()
			blank = false
		default:
			return
		}
	}
}

func (s *scanner) comment() {
	line, _, _ := strings.Cut(s.text[s.offset:], "\n")
	s.offset += len(line)
	if line = strings.TrimRight(line, " \t\r"); s.beside != nil {
		*s.beside = line
	} else {
		s.comments = append(s.comments, line)
	}
}

func (s *scanner) takeComments() []string {
	comments := s.comments
	s.comments = nil
	return comments
}

// accept reads the next token if it is the character c.
func (s *scanner) accept(c byte) bool {
	if s.skip(); s.peek() != c {
		return false
	}
	s.offset++
	return true
}

func (s *scanner) run(belongs func(byte) bool) string {
	start := s.offset
	for !s.atEnd() && belongs(s.text[s.offset]) {
		s.offset++
	}
	return s.text[start:s.offset]
}

func inName(c byte) bool { return c == '_' || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

// inWord is wider than protobuf's tokens, because MyCaffe writes paths without quotes.
func inWord(c byte) bool { return inName(c) || c > ' ' && strings.IndexByte(`{}<>[],;#"'`, c) < 0 }

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// quoted reads one string in quotes.
func (s *scanner) quoted() (string, error) {
	start, quote := s.here(), s.peek()
	s.offset++
	plain := func(c byte) bool { return c != quote && c != '\n' && (c != '\\' || s.syntax == MyCaffe) }
	text := s.run(plain)
	if s.peek() == '\\' {
		decoded := []byte(text)
		for s.peek() == '\\' {
			escape, err := s.escape()
			if err != nil {
				return "", err
			}
			decoded = append(append(decoded, escape...), s.run(plain)...)
		}
		text = string(decoded)
	}
	if s.peek() != quote {
		return "", errorAt(start, "the string has no closing quote on its line")
	}
	s.offset++
	return text, nil
}

const escapeLetters, escapeMeanings = `abfnrtv\?'"`, "\a\b\f\n\r\t\v\\?'\""

// escape reads a backslash and what belongs to it.
func (s *scanner) escape() (string, error) {
	start := s.here()
	s.offset++
	letter := s.peek()
	if i := strings.IndexByte(escapeLetters, letter); i >= 0 {
		s.offset++
		return escapeMeanings[i : i+1], nil
	}
	switch letter {
	case 'x', 'X':
		if n, count := s.digits(1, 2, 16); count > 0 {
			return string([]byte{byte(n)}), nil
		}
	case 'u', 'U':
		if n, count := s.digits(1, map[byte]int{'u': 4, 'U': 8}[letter], 16); count == 8 || count == 4 && letter == 'u' {
			return string(rune(n)), nil
		}
	default:
		if n, count := s.digits(0, 3, 8); count > 0 {
			return string([]byte{byte(n)}), nil
		}
	}
	return "", errorAt(start, "a backslash in a string starts no known escape").WithHint(`write \\ for a backslash, or / in a path`)
}

// digits reads up to limit digits, after passing over some letters.
func (s *scanner) digits(letters, limit, base int) (n uint64, count int) {
	for s.offset += letters; count < limit; count++ {
		digit, err := strconv.ParseUint(string(s.peek()), base, 8)
		if err != nil {
			break
		}
		n = n*uint64(base) + digit
		s.offset++
	}
	return n, count
}
