// Package strictjson decodes config files and tool arguments onto structs without dropping
// anything in silence: unknown keys, duplicate keys and wrong types are errors that say where
// and how to fix them. It also edits such files in place. It knows nothing about any particular schema.
//
// A field's key is its `json` tag, matched exactly. Fields without a tag are left alone, except
// that an embedded struct lends its fields. Fields may be strings, booleans, integers, floats,
// structs, slices, maps with string keys, pointers to these, json.RawMessage and any. A null
// field or map value is absent, but a field with the tag `strict:"notnull"` refuses null. With
// the tag `strict:"bare"`, a string in place of the whole object sets that field.
//
// The package has its own scanner because the JSON5 libraries keep the last of two equal keys
// without telling, and refuse some valid files.
package strictjson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf16"
)

// Enum is a string type with a fixed set of values. Input matches in any letter case and is
// stored as Values spells it.
type Enum interface {
	Values() []string
}

// Shared is a struct whose object also holds another program's keys.
type Shared interface {
	// ForeignKeys names the keys that are passed over. Only their syntax is checked.
	ForeignKeys() []string
}

// DecodeFile decodes a JSON5 document onto the pointer into. The text is UTF-8, or UTF-16 with
// a byte order mark. Errors give the line and column. After an error, into may be partly filled.
func DecodeFile(data []byte, into any) error {
	data, err := toUTF8(data)
	if err != nil {
		return err
	}
	d := decoder{data: data, json5: true}
	if err := d.space(); err != nil {
		return err
	}
	if d.atEnd() {
		// An editor that is halfway through saving must not reset every setting.
		return errors.New("the file is empty: write {} for no settings")
	}
	return d.document(into)
}

// DecodeArgs decodes plain JSON from a model onto the pointer into. Empty input and null mean
// {}. Numbers and booleans may come as strings, and the values of a map of strings may come as
// numbers and booleans. After an error, into may be partly filled.
func DecodeArgs(data []byte, into any) error {
	data = bytes.TrimPrefix(data, []byte(utf8BOM))
	if text := bytes.Trim(data, " \t\r\n"); len(text) == 0 || string(text) == "null" {
		return nil
	}
	d := decoder{data: data}
	return d.document(into)
}

func (d *decoder) document(into any) error {
	v := reflect.ValueOf(into)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return fmt.Errorf("strictjson: cannot decode into %T", into)
	}
	if err := d.value(v.Elem()); err != nil {
		return err
	}
	return d.finish()
}

const utf8BOM = "\xef\xbb\xbf"

// utf16Order returns nil unless data starts with a UTF-16 byte order mark.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return binary.BigEndian
	}
	return nil
}

// toUTF8 follows a byte order mark. Windows PowerShell's ">" writes UTF-16.
func toUTF8(data []byte) ([]byte, error) {
	order := utf16Order(data)
	if order != nil && len(data)%2 == 0 {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data, order = []byte(string(utf16.Decode(units))), nil
	}
	if order != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("the file is damaged, UTF-32, or UTF-16 without a byte order mark: save it as UTF-8")
	}
	return bytes.TrimPrefix(data, []byte(utf8BOM)), nil
}
