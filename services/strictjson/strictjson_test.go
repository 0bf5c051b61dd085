package strictjson

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
)

type colour string

func (colour) Values() []string { return []string{"red", "dark-blue"} }

type rule struct {
	Pattern string `json:"pattern" strict:"bare"`
	Reason  string `json:"reason"`
}

type common struct {
	Title string `json:"title"`
}

type sample struct {
	common
	Command string            `json:"command"`
	Count   int               `json:"count,omitempty"`
	Small   uint8             `json:"small"`
	Timeout *float64          `json:"timeout"`
	PTY     *bool             `json:"pty"`
	Colour  colour            `json:"colour"`
	Keys    []string          `json:"keys"`
	Env     map[string]string `json:"env"`
	Rules   []rule            `json:"rules"`
	Args    json.RawMessage   `json:"args"`
	Extra   any               `json:"extra"`
	Exec    struct {
		Security string `json:"security"`
		Host     string `json:"host"`
	} `json:"exec"`
}

func (sample) ForeignKeys() []string { return []string{"browser"} }

type decodeFunc func([]byte, any) error

func accepts(t *testing.T, decode decodeFunc, cases map[string]sample) {
	t.Helper()
	for input, want := range cases {
		var got sample
		if err := decode([]byte(input), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\n got %+v, %v\nwant %+v", input, got, err, want)
		}
	}
}

func refuses(t *testing.T, decode decodeFunc, cases map[string]string) {
	t.Helper()
	for input, want := range cases {
		err := decode([]byte(input), new(sample))
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 {
			t.Errorf("%.80q:\n got %.400v\nwant %s", input, err, want)
		}
	}
}

func littleEndian(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestFileAccepts(t *testing.T) {
	accepts(t, DecodeFile, map[string]sample{
		"\ufeff// note\r\n{count/* a */:/***/1,}\r\n// end": {Count: 1},
		"// old Mac\r{\u00a0count: +0x10}":                  {Count: 16},
		littleEndian("\ufeff{title: 'é😀'}"):                 {common: common{Title: "é😀"}},
		"{command: 'it\\'s \"\\x41\"\\\r\n!'}":              {Command: `it's "A"!`},
		`{timeout: .5, count: 5., pty: null}`:               {Timeout: new(0.5), Count: 5},
		`{colour: "Dark-BLUE", keys: []}`:                   {Colour: "dark-blue", Keys: []string{}},
		`{rules: ["a", {pattern: "b", reason: "c"},]}`:      {Rules: []rule{{Pattern: "a"}, {"b", "c"}}},
		"{browser: {é: ['C:\\dir \xe9', NaN], é: 1}}":       {},
		`{extra: {a: [1, true, null, "\d"]}}`:               {Extra: map[string]any{"a": []any{json.Number("1"), true, nil, "d"}}},
	})
}

func TestFileRefuses(t *testing.T) {
	refuses(t, DecodeFile, map[string]string{
		"":                                     "write {}",
		"\ufeff // soon\n/* */":                "write {}",
		"null":                                 "the top level must be an object, found null",
		"{\r\n  count: 1\r\n  small: 2}":       `line 3, column 3: invalid JSON5: expected "," or "}", found "small"`,
		"{title: 'é', count: }":                "line 1, column 21",
		"{count: 1":                            "the input ends",
		"{} /* x":                              "comment is never closed",
		"{} {}":                                "expected the end of the input",
		"{colour: red}":                        `"red" is not a value`,
		"{count: 010}":                         `"010" is not a value`,
		"{title: 'a\n}":                        "line break inside a string",
		`{title: "C:\dir"}`:                    `column 12: invalid JSON5: unknown escape`,
		"{title: '\xe9'}":                      "not valid UTF-8",
		littleEndian("{}"):                     "save it as UTF-8",
		`{exec: {securty: "x"}}`:               `unknown key "exec.securty": did you mean "security"?`,
		`{exec: {zzz: null}}`:                  `unknown key "exec.zzz": valid keys are security, host`,
		`{browsr: 1}`:                          `did you mean "browser"?`,
		`{exec: {}, "ex\u0065c": {}}`:          `column 12: duplicate key "exec"`,
		`{count: "5"}`:                         `key "count" must be a whole number, found the string "5"`,
		`{env: {A: 1}}`:                        `key "env.A" must be a string, found 1`,
		`{timeout: Infinity}`:                  "must be a number in range",
		`{colour: "green"}`:                    `must be one of red, dark-blue, found the string "green"`,
		`{rules: ["a", 1]}`:                    `key "rules[1]" must be a string or an object, found 1`,
		"{browser:" + strings.Repeat("[", 1e6): "nested more than 100 levels",
		"{extra:" + strings.Repeat("{a:", 1e6): "nested more than 100 levels",
	})
}

func TestArgsAccepts(t *testing.T) {
	accepts(t, DecodeArgs, map[string]sample{
		"":       {},
		" null ": {},
		`{"command":null,"args":null,"pty":null}`:        {},
		`{"count":" 5.0 ","timeout":"1.5","pty":"True"}`: {Count: 5, Timeout: new(1.5), PTY: new(true)},
		`{"count":1e3,"pty":false}`:                      {Count: 1000, PTY: new(false)},
		`{"count":9007199254740993}`:                     {Count: 9007199254740993},
		`{"env":{"A":1.50,"B":true,"C":null,"D":""}}`:    {Env: map[string]string{"A": "1.50", "B": "true", "D": ""}},
		`{"command":"\ud83d\ude00\u0000\\\n"}`:           {Command: "😀\x00\\\n"},
		`{"args": {"a": [1, "}"]} }`:                     {Args: json.RawMessage(`{"a": [1, "}"]}`)},
	})
}

func TestArgsRefuses(t *testing.T) {
	huge := strings.Repeat("é", 1<<20)
	refuses(t, DecodeArgs, map[string]string{
		`{"comand":"x"}`:               `unknown parameter "comand": did you mean "command"?`,
		`{"Command":"x"}`:              `did you mean "command"?`,
		`{"count":1,"count":1}`:        `duplicate parameter "count"`,
		`{"env":{"A":null,"A":"1"}}`:   `duplicate parameter "env.A"`,
		`{"env":{"A":"","A":null}}`:    `duplicate parameter "env.A"`,
		`{"count":1.5}`:                `parameter "count" must be a whole number, found 1.5`,
		`{"count":""}`:                 `must be a whole number, found the string ""`,
		`{"count":1e30}`:               "in range",
		`{"small":256}`:                "in range",
		`{"small":-1}`:                 "in range",
		`{"timeout":"NaN"}`:            "must be a number",
		`{"pty":"yes"}`:                "must be true or false",
		`{"command":["ls"]}`:           "must be a string, found a list",
		`{"keys":["a",null]}`:          `"keys[1]" must be a string, found null`,
		`{"command":"\ud83d!"}`:        "half of a surrogate pair",
		`{} x`:                         "expected the end of the input",
		`{"count":1,}`:                 "invalid JSON: expected a key",
		`{"args":{"a":}}`:              "expected a value",
		`[]`:                           "must be an object, found a list",
		`{"` + huge + `":1}`:           `é...": valid parameters are title, command`,
		`{"count":"` + huge + `"}`:     `é..."`,
		`{"\u001b[2J":1}`:              `"\x1b[2J"`,
		`{"env":{"` + huge + `":[1]}}`: `é..." must be a string`,
	})
}

func TestNearest(t *testing.T) {
	valid := []string{"host", "ask", "yieldMs", "timeoutSeconds", "background"}
	for name, want := range map[string]string{
		"hsot": "host", "YIELD_MS": "yieldMs", "timeout": "timeoutSeconds", "bakgrond": "background",
		"cwd": "", "": "", "user": "", strings.Repeat("host", 4<<20): "",
	} {
		if got := Nearest(name, valid); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", name, got, want)
		}
	}
}

func BenchmarkDecodeArgs(b *testing.B) {
	for name, command := range map[string]string{"small": "ls -l", "16MiB": strings.Repeat(`echo \"some more text here\"\n`, 16<<20/30)} {
		data := []byte(`{"command":"` + command + `","timeout":5,"env":{"A":"b"}}`)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if err := DecodeArgs(data, new(sample)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
