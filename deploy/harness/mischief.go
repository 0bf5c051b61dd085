package harness

import (
	"encoding/json"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/reins/reins/proto/reins/v1"
)

// oddTexts may end up anywhere. So none is a program, an address, or a path that leaves its folder.
var oddTexts = []string{
	"", " ", "\x00", "a\x00b", "\r\n", "'", "\"", "\\", "(", "[", "{", "$", "%", "%s%n", "-", "=", ",", ".", "a/b", "a=b", "-1", "1e999", "null",
	"\x1b[", "\u202e", "\ufeff", "İ", "😀", "99999999999999999999", strings.Repeat("é", 200), strings.Repeat("(", 2000), incompressible(),
}

var (
	oddNumbers = []int64{-1, 0, 255, 65536, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64}
	oddFloats  = []float64{-1, 1e-300, 1e300, math.NaN(), math.Inf(1)}
	oddJSON    = []string{"null", "true", "-0", "1.5", "1e999", "[]", "{}", "[null]", `{"":null}`, `"\ud800"`, "\"\xff\"", strings.Repeat("[", 20000)}
)

// incompressible returns a text that no index of PostgreSQL can hold.
func incompressible() string {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, 10000)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}

// Mischief makes requests that are sound in some parts, so that they get far, and odd in the others.
// The same seed and name give the same ones.
type Mischief struct {
	*rand.Rand
	sound Sound
	// full is the chance that a field is given, and odd that its value is odd.
	full, odd float64
}

// Sound has values that make sense, by a field's name in lower case without underscores. The name of a field that is
// seldom left out ends in "!".
type Sound map[string][]string

// NewMischief returns the source for one kind of request.
func NewMischief(seed uint64, name string, sound Sound) *Mischief {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return &Mischief{Rand: rand.New(rand.NewPCG(seed, hash.Sum64())), sound: sound}
}

// Pick returns one of some values.
func (m *Mischief) Pick[T any](values ...T) T { return values[m.IntN(len(values))] }

// Next chooses how full and how odd the next request is.
func (m *Mischief) Next() { m.full, m.odd = m.Pick(0.1, 0.3, 0.8), m.Pick(0.1, 0.3, 0.7) }

func plain(field string) string { return strings.ToLower(strings.ReplaceAll(field, "_", "")) }

// Gives says whether the request has a field.
func (m *Mischief) Gives(field string) bool {
	_, needed := m.sound[plain(field)+"!"]
	return m.Float64() < m.full || needed && m.IntN(10) > 0
}

// Odd says whether the next value is odd.
func (m *Mischief) Odd() bool { return m.Float64() < m.odd }

// Text returns valid UTF-8 for a field.
func (m *Mischief) Text(field string) string {
	sound := append(m.sound[plain(field)+"!"], m.sound[plain(field)]...) //nolint:gocritic // One of them is empty.
	switch {
	case m.Odd() && m.IntN(4) == 0:
		return "a\x00b"
	case m.Odd():
		return m.Pick(oddTexts...)
	case len(sound) == 0:
		return "a"
	}
	return m.Pick(sound...)
}

// Bytes is Text for a field that need not be UTF-8.
func (m *Mischief) Bytes(field string) string {
	if m.Odd() && m.IntN(4) == 0 {
		return "a\xff"
	}
	return m.Text(field)
}

// number never asks for a long wait, which would pass for a hang.
func (m *Mischief) number(field string) int64 {
	if !m.Odd() {
		return m.Pick[int64](1, 1, 2, 50)
	} else if strings.HasPrefix(field, "timeout") {
		return m.Pick[int64](-1, math.MinInt64, math.MaxInt64)
	}
	return m.Pick(oddNumbers...)
}

// Fill sets some of a message's fields. One that opens a stream mostly takes the first choice of its oneof.
func (m *Mischief) Fill(message protoreflect.Message, opening bool) { m.fill(message, opening, 0) }

func (m *Mischief) fill(message protoreflect.Message, opening bool, depth int) {
	fields := message.Descriptor().Fields()
	for i := 0; i < fields.Len() && depth < 6; i++ {
		field := fields.Get(i)
		if choice := field.ContainingOneof(); choice != nil && !choice.IsSynthetic() {
			if field != choice.Fields().Get(0) || m.IntN(10) == 0 {
				continue
			} else if !opening || m.Odd() {
				field = choice.Fields().Get(m.IntN(choice.Fields().Len()))
			}
		} else if !m.Gives(string(field.Name())) {
			continue
		}
		name := string(field.Name())
		switch {
		case field.IsMap():
			entries := message.Mutable(field).Map()
			entries.Set(m.value(name, field.MapKey(), protoreflect.Value{}, depth).MapKey(), m.value(name, field.MapValue(), entries.NewValue(), depth))
		case field.IsList():
			for list, count := message.Mutable(field).List(), 1+m.IntN(2); list.Len() < count; {
				list.Append(m.value(name, field, list.NewElement(), depth))
			}
		default:
			message.Set(field, m.value(name, field, message.NewField(field), depth))
		}
	}
}

func (m *Mischief) value(name string, field protoreflect.FieldDescriptor, blank protoreflect.Value, depth int) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		m.fill(blank.Message(), false, depth+1)
		return blank
	case protoreflect.StringKind:
		return protoreflect.ValueOf(m.Text(name))
	case protoreflect.BytesKind:
		if name == "subject" && !m.Odd() {
			subject := &pb.Subject{}
			m.fill(subject.ProtoReflect(), false, depth+1)
			encoded, _ := proto.Marshal(subject)
			return protoreflect.ValueOf(encoded)
		}
		return protoreflect.ValueOf([]byte(m.Bytes(name)))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(m.IntN(4) > 0)
	case protoreflect.EnumKind:
		if m.Odd() {
			return protoreflect.ValueOf(m.Pick[protoreflect.EnumNumber](-1, 99, math.MaxInt32))
		}
		return protoreflect.ValueOf(protoreflect.EnumNumber(m.IntN(field.Enum().Values().Len())))
	case protoreflect.DoubleKind:
		if m.Odd() {
			return protoreflect.ValueOf(m.Pick(oddFloats...))
		}
		return protoreflect.ValueOf(60.0)
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(int32(m.number(name)))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOf(uint32(m.number(name)))
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOf(uint64(m.number(name)))
	default:
		return protoreflect.ValueOf(m.number(name))
	}
}

// JSON returns an object with some of the fields, and with the members in more as they are. A field holds a string
// unless its name ends in # for a number, ? for a boolean, [ for a list or { for an object.
func (m *Mischief) JSON(fields string, more ...string) string {
	for field := range strings.FieldsSeq(fields) {
		name := strings.TrimRight(field, "#?[{")
		if !m.Gives(name) {
			continue
		}
		value := encode(m.Text(name))
		switch kind := field[len(name):]; {
		case m.Odd() && m.IntN(4) == 0:
			value = m.Pick(value, m.Pick(oddJSON...))
		case kind == "#":
			value = encode(m.number(name))
		case kind == "?":
			value = encode(m.IntN(4) > 0)
		case kind == "[":
			value = "[" + value + "]"
		case kind == "{":
			value = "{" + value + ":" + encode(m.Text(name)) + "}"
		}
		more = append(more, encode(name)+":"+value)
	}
	return "{" + strings.Join(more, ",") + "}"
}

// Spoil mostly returns a body as it is, and otherwise cut short, doubled or replaced.
func (m *Mischief) Spoil(body string) string {
	if m.IntN(8) > 0 {
		return body
	}
	return m.Pick(body[:m.IntN(len(body)+1)], body+body, "["+body+"]", m.Pick(oddJSON...))
}

func encode[T any](value T) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}
