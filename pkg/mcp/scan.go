package mcp

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/tidwall/gjson"
)

// scanner checks JSON and finds an object's members in one pass, without copying. Large messages are
// mostly strings, which it crosses a word at a time: the libraries go by bytes, and take two passes.
// Its methods take an offset and return the one after what they read, or invalid.
type scanner struct {
	text    string
	depth   int
	trusted bool // the text has been checked before
}

const invalid = -1

// members passes visit each key of a checked object, with its raw value and that value's offset.
func members(object string, visit func(key, value string, at int)) {
	s := scanner{text: object, trusted: true}
	if i := s.space(0); s.at(i) == '{' {
		s.container(i, visit)
	}
}

// member returns the raw value of a key in a checked object, and its offset. Of repeated keys the first counts.
func member(object, name string) (raw string, offset int) {
	s := scanner{text: object, trusted: true}
	s.value(s.space(0), func(key, value string, at int) {
		if key == name {
			raw, offset = value, at
			s.text = "" // which ends the scan
		}
	})
	return raw, offset
}

// unquote returns the text of a raw JSON string, and nothing for any other value.
func unquote(raw string) string {
	if raw[0] == '"' && strings.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	return gjson.Parse(raw).Str
}

func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) space(i int) int {
	for c := s.at(i); c == ' ' || c == '\n' || c == '\r' || c == '\t'; c = s.at(i) {
		i++
	}
	return i
}

func (s *scanner) value(i int, visit func(key, value string, at int)) int {
	switch s.at(i) {
	case '"':
		return s.quoted(i)
	case '{', '[':
		return s.container(i, visit)
	case 't', 'f', 'n':
		for _, word := range [...]string{"true", "false", "null"} {
			if strings.HasPrefix(s.text[i:], word) {
				return i + len(word)
			}
		}
	}
	return s.number(i)
}

func (s *scanner) container(i int, visit func(key, value string, at int)) int {
	s.depth++
	// Edits may have made a checked message deeper.
	if s.depth > maxDepth && !s.trusted {
		return invalid
	}
	closer := s.text[i] + 2 // in ASCII, } and ] each come two after their opener
	for i = s.space(i + 1); s.at(i) != closer; {
		if closer == '}' {
			i = s.pair(i, visit)
		} else {
			i = s.value(i, nil)
		}
		if i = s.space(i); s.at(i) == closer {
			break
		}
		if s.at(i) != ',' {
			return invalid
		}
		if i = s.space(i + 1); s.at(i) == closer {
			return invalid
		}
	}
	s.depth--
	return i + 1
}

func (s *scanner) pair(i int, visit func(key, value string, at int)) int {
	if s.at(i) != '"' {
		return invalid
	}
	keyEnd := s.quoted(i)
	colon := s.space(keyEnd)
	if s.at(colon) != ':' {
		return invalid
	}
	start := s.space(colon + 1)
	end := s.value(start, nil)
	if visit != nil && end != invalid {
		visit(unquote(s.text[i:keyEnd]), s.text[start:end], start)
	}
	return end
}

func (s *scanner) quoted(i int) int {
	if s.trusted { // most strings have no escaped quote, and this search is the fastest there is
		if n := strings.IndexByte(s.text[i+1:], '"'); n >= 0 && s.text[i+n] != '\\' {
			return i + n + 2
		}
	}
	for i = s.special(i + 1); s.at(i) == '\\'; i = s.special(i + 2) {
		switch s.at(i + 1) {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		case 'u':
			for k := range 4 {
				if !isHex(s.at(i + 2 + k)) {
					return invalid
				}
			}
		default:
			return invalid
		}
	}
	if s.at(i) != '"' {
		return invalid
	}
	return i + 1
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }

// special finds the next quote, backslash or control character.
func (s *scanner) special(i int) int {
	const each = 0x0101010101010101
	rest := Bytes(s.text)[i:]
	for ; len(rest) >= 8; rest = rest[8:] {
		// Each subtraction sets the top bit of the first ASCII byte that is below what it takes away.
		word := binary.LittleEndian.Uint64(rest)
		found := ((word ^ '"'*each - each) | (word ^ '\\'*each - each) | (word - ' '*each)) &^ word & (0x80 * each)
		if found != 0 {
			return len(s.text) - len(rest) + bits.TrailingZeros64(found)/8
		}
	}
	for len(rest) > 0 && rest[0] >= ' ' && rest[0] != '"' && rest[0] != '\\' {
		rest = rest[1:]
	}
	return len(s.text) - len(rest)
}

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i) == 'e' || s.at(i) == 'E' {
		i++
		if s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s *scanner) digits(start int) int {
	i := start
	for '0' <= s.at(i) && s.at(i) <= '9' {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}
