package strictjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// decoder stores what the scanner reads. JSON5 means a file, and plain JSON means arguments.
type decoder struct {
	scanner
	path []step
}

// step is a list index, or an object's key when index is negative.
type step struct {
	key   string
	index int
}

// value consumes one value into v.
func (d *decoder) value(v reflect.Value) error {
	k, err := d.next()
	if err != nil {
		return err
	}
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	switch t := v.Kind(); {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		start := d.pos
		if err := d.skip(); err != nil {
			return err
		}
		v.SetBytes(bytes.Clone(d.data[start:d.pos]))
		return nil
	case t == reflect.Interface:
		return d.untyped(v, k)
	case t == reflect.Struct && k == kindObject:
		return d.structure(v)
	case t == reflect.Struct && k == kindString && shapeOf(v.Type()).bare != nil:
		return d.value(v.FieldByIndex(shapeOf(v.Type()).bare))
	case t == reflect.Map && k == kindObject:
		return d.mapping(v)
	case t == reflect.Slice && k == kindList:
		return d.list(v)
	case k == kindObject || k == kindList:
		return d.mismatch(d.pos, wanted(v), string(k))
	}
	return d.leaf(v, k)
}

// leaf consumes a string, number, boolean or null into v.
func (d *decoder) leaf(v reflect.Value, k kind) error {
	start := d.pos
	text, err := d.scalar(exact)
	if err != nil {
		return err
	}
	loose := k == kindString && !d.json5
	want := wanted(v)
	switch {
	case v.Kind() == reflect.String && k == kindString:
		enum, ok := v.Addr().Interface().(Enum)
		if !ok {
			v.SetString(text)
			return nil
		}
		if value, ok := Match(text, enum); ok {
			v.SetString(value)
			return nil
		}
	case v.Kind() == reflect.Bool && (k == kindBool || loose):
		if word := strings.TrimSpace(text); strings.EqualFold(word, "true") || strings.EqualFold(word, "false") {
			v.SetBool(strings.EqualFold(word, "true"))
			return nil
		}
	case numeric(v) && (k == kindNumber || loose && isNumber([]byte(strings.TrimSpace(text)), false)):
		if want = setNumber(v, strings.TrimSpace(text)); want == "" {
			return nil
		}
	}
	if k == kindString {
		return d.mismatch(start, want, "the string "+Quote(text))
	}
	return d.mismatch(start, want, shorten(text))
}

// members consumes an object. each gets a key and its offset, and must consume the value.
func (d *decoder) members(mode textMode, each func(key string, at int) error) error {
	return d.items('}', func() error {
		at := d.pos
		key, err := d.key(mode)
		if err != nil {
			return err
		}
		d.path = append(d.path, step{key: key, index: -1})
		err = each(key, at)
		d.path = d.path[:len(d.path)-1]
		return err
	})
}

func (d *decoder) structure(v reflect.Value) error {
	shape := shapeOf(v.Type())
	seen := make([]bool, len(shape.keys))
	return d.members(exact, func(key string, at int) error {
		i, known := shape.byKey[key]
		if !known {
			return d.errorAt(at, "unknown %s: %s", d.subject(), shape.advice(key, d.noun()))
		}
		if seen[i] {
			return d.duplicate(at)
		}
		seen[i] = true
		k, err := d.next()
		if err != nil {
			return err
		}
		if k == kindNull && i < len(shape.notNull) && shape.notNull[i] {
			return d.errorAt(at, "%s can't be null: give it a value, or leave it out", d.subject())
		}
		if k == kindNull || i >= len(shape.indexes) {
			return d.skip()
		}
		return d.value(v.FieldByIndex(shape.indexes[i]))
	})
}

func (d *decoder) mapping(v reflect.Value) error {
	t := v.Type()
	v.Set(reflect.MakeMap(t))
	mode := exact
	if t.Elem().Kind() == reflect.Interface {
		mode = tolerant
	}
	takesAnyScalar := !d.json5 && t.Elem() == reflect.TypeFor[string]()
	nulls := map[string]bool{}
	name, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	return d.members(mode, func(key string, at int) error {
		name.SetString(key)
		if nulls[key] || v.MapIndex(name).IsValid() {
			return d.duplicate(at)
		}
		item.SetZero()
		k, err := d.next()
		switch {
		case err != nil:
			return err
		case k == kindNull:
			nulls[key] = true
			return d.skip()
		case takesAnyScalar && (k == kindNumber || k == kindBool):
			var text string
			text, err = d.scalar(exact)
			item.SetString(text)
		default:
			err = d.value(item)
		}
		v.SetMapIndex(name, item)
		return err
	})
}

// list leaves v empty but not nil for [], so that callers can tell it from an absent key.
func (d *decoder) list(v reflect.Value) error {
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	return d.items(']', func() error {
		i := v.Len()
		v.Grow(1)
		v.SetLen(i + 1)
		d.path = append(d.path, step{index: i})
		err := d.value(v.Index(i))
		d.path = d.path[:len(d.path)-1]
		return err
	})
}

// untyped fills an any with map[string]any, []any, string, bool, json.Number or nil.
func (d *decoder) untyped(v reflect.Value, k kind) (err error) {
	var out reflect.Value
	var text string
	switch k {
	case kindObject:
		out = reflect.New(reflect.TypeFor[map[string]any]()).Elem()
		err = d.mapping(out)
	case kindList:
		out = reflect.New(reflect.TypeFor[[]any]()).Elem()
		err = d.list(out)
	case kindString:
		text, err = d.scalar(tolerant)
		out = reflect.ValueOf(text)
	case kindNumber:
		text, err = d.scalar(tolerant)
		out = reflect.ValueOf(json.Number(text))
	case kindBool:
		text, err = d.scalar(tolerant)
		out = reflect.ValueOf(text == "true")
	default:
		return d.skip()
	}
	v.Set(out)
	return err
}

func numeric(v reflect.Value) bool { return v.CanInt() || v.CanUint() || v.CanFloat() }

// wanted describes what v can hold.
func wanted(v reflect.Value) string {
	switch t := v.Kind(); {
	case t == reflect.String:
		if enum, ok := v.Addr().Interface().(Enum); ok {
			return "one of " + strings.Join(enum.Values(), ", ")
		}
		return string(kindString)
	case t == reflect.Bool:
		return string(kindBool)
	case v.CanFloat():
		return string(kindNumber)
	case numeric(v):
		return "a whole number"
	case t == reflect.Slice:
		return string(kindList)
	case t == reflect.Struct && shapeOf(v.Type()).bare != nil:
		return "a string or an object"
	}
	return string(kindObject)
}

func (d *decoder) noun() string {
	if d.json5 {
		return "key"
	}
	return "parameter"
}

// subject names the value being read.
func (d *decoder) subject() string {
	if len(d.path) == 0 {
		return "the top level"
	}
	var path strings.Builder
	for i, s := range d.path {
		switch {
		case s.index >= 0:
			fmt.Fprintf(&path, "[%d]", s.index)
		case i > 0:
			path.WriteString("." + shorten(s.key))
		default:
			path.WriteString(shorten(s.key))
		}
	}
	return fmt.Sprintf("%s %q", d.noun(), path.String())
}

func (d *decoder) mismatch(at int, wanted, found string) error {
	return d.errorAt(at, "%s must be %s, found %s", d.subject(), wanted, found)
}

func (d *decoder) duplicate(at int) error {
	return d.errorAt(at, "duplicate %s: give it once", d.subject())
}

// errorAt adds the position for files only: a model finds its mistake by the parameter's name.
func (d *decoder) errorAt(at int, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if d.json5 {
		return fmt.Errorf("%s: %w", d.place(at), err)
	}
	return err
}
