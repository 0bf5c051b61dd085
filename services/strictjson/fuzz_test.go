package strictjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		`{"command":"a\n\ud83d\ude00","count":-1.0e2,"pty":true,"env":{"A":"1"},"keys":["x"],"args":[{}]}`,
		"// c\n{rules: ['a\\\n', {pattern: '\\x41'},], count: 0x1F, /* c */ extra: [.5, null]}",
		"\xff\xfe{\x00}\x00", `"\u00e9\/"`, `[0.1e-2, "\q"]`,
	} {
		f.Add([]byte(seed))
	}
}

// FuzzDecodeArgs holds the syntax and the strings to what encoding/json makes of them.
func FuzzDecodeArgs(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := DecodeArgs(data, new(sample)); err != nil && !utf8.ValidString(err.Error()) {
			t.Fatalf("message is not UTF-8: %q", err)
		}
		data = append(append([]byte("["), data...), ']')
		err := DecodeArgs(data, new(json.RawMessage))
		if valid := json.Valid(data); valid != (err == nil) && (err == nil || !strings.Contains(err.Error(), "nested")) {
			t.Fatalf("encoding/json says valid=%v, but got %v", valid, err)
		}
		var got, want []string
		if DecodeArgs(data, &got) == nil && (json.Unmarshal(data, &want) != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// FuzzDecodeFile checks that plain JSON means the same as JSON5, and that errors have a place.
func FuzzDecodeFile(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		err := DecodeFile(data, new(sample))
		if err != nil && !strings.HasPrefix(err.Error(), "line ") && !strings.HasPrefix(err.Error(), "the file is") {
			t.Fatalf("error has no place: %v", err)
		}
		if !json.Valid(data) || !utf8.Valid(data) {
			return
		}
		var got, want any
		if err := DecodeFile(data, &got); err != nil {
			if !strings.Contains(err.Error(), "duplicate") && !strings.Contains(err.Error(), "nested") {
				t.Fatalf("refused valid JSON: %v", err)
			}
			return
		}
		reference := json.NewDecoder(bytes.NewReader(data))
		reference.UseNumber()
		if err := reference.Decode(&want); err != nil {
			t.Fatal(err)
		}
		if !bytes.Contains(data, []byte("null")) && !reflect.DeepEqual(got, want) { // null members are dropped
			t.Fatalf("got %#v, want %#v", got, want)
		}
	})
}
