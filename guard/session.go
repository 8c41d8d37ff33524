package guard

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// session is a Scope made ready for use. It is immutable.
type session struct {
	dialect Dialect
	env     Environment
	grammar Grammar
	traits  Traits
	catalog *schema.Catalog
	// access is nil for the operator's own SQL, in views and filters, to which
	// no policy applies.
	access     *policy.Access
	routines   routineIndex
	attributes map[string]attribute
	trusted    []string
	maskKey    string
	facts      *Facts
}

func newSession(dialect Dialect, scope Scope, routines routineIndex) (*session, error) {
	s, err := openSession(dialect, routines, Environment{
		Catalog:  scope.Access.Catalog,
		Access:   scope.Access,
		Settings: cloneSettings(scope.Settings),
		Limits:   scope.Limits.WithDefaults(),
	})
	if err != nil {
		return nil, err
	}
	s.access, s.trusted, s.maskKey, s.facts = scope.Access, scope.Trusted, scope.MaskKey, scope.Facts
	if s.facts == nil {
		s.facts = &Facts{}
	}
	s.attributes = make(map[string]attribute, len(scope.Attributes))
	for name, value := range scope.Attributes {
		// One that cannot be written as SQL counts as missing, which denies.
		if prepared, ok := s.prepareAttribute(value); ok {
			s.attributes[name] = prepared
		}
	}
	return s, nil
}

// cloneSettings never returns nil, which stands for the operator's own SQL.
func cloneSettings(settings map[string]string) map[string]string {
	clone := make(map[string]string, len(settings))
	maps.Copy(clone, settings)
	return clone
}

func openSession(dialect Dialect, routines routineIndex, env Environment) (*session, error) {
	grammar, err := dialect.Grammar(env)
	if err != nil {
		return nil, err
	}
	return &session{
		dialect: dialect, env: env, grammar: grammar, traits: grammar.Traits(),
		catalog: env.Catalog, routines: routines,
	}, nil
}

func classOnly(t Token) Token { return Token{Kind: t.Kind, Class: t.Class} }

// identity starts every cache key of the session. It holds the attributes'
// types and not their values, so that tenants share verdicts.
func (s *session) identity(accessID uint64) []byte {
	key := binary.AppendUvarint(make([]byte, 0, 256), accessID)
	key = binary.AppendVarint(key, int64(s.env.Limits.Time))
	key = binary.AppendVarint(key, int64(s.env.Limits.IdleTransaction))
	charset := ""
	if s.traits.Charset != nil {
		charset = s.traits.Charset.String()
	}
	names := slices.Sorted(maps.Keys(s.attributes))
	for _, list := range [][]string{{s.traits.Identity, charset, s.maskKey}, s.traits.Path, s.trusted, names} {
		key = binary.AppendUvarint(key, uint64(len(list)))
		for _, text := range list {
			key = appendText(key, text)
		}
	}
	for _, name := range names {
		for _, form := range s.attributes[name].forms {
			sign := byte('+')
			if form.operand.Negative {
				sign = '-'
			}
			key = append(key, byte(form.operand.Token.Kind), form.operand.Token.Class, sign)
		}
	}
	return key
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// decode turns a client's text into UTF-8.
func decode(charset *charmap.Charmap, text string) string {
	if charset == nil || isASCII(text) {
		return text
	}
	var b strings.Builder
	for i := range len(text) {
		b.WriteRune(charset.DecodeByte(text[i]))
	}
	return b.String()
}

// encode turns UTF-8 into a client's text. A character that the client's
// encoding lacks becomes NUL, which is never admitted.
func encode(charset *charmap.Charmap, text string) string {
	if charset == nil || isASCII(text) {
		return text
	}
	encoded := make([]byte, 0, len(text))
	for _, r := range text {
		b, ok := charset.EncodeRune(r)
		if !ok {
			b = 0
		}
		encoded = append(encoded, b)
	}
	return string(encoded)
}
