package proctree

import (
	"reflect"
	"strings"
	"testing"
)

func FuzzSpec(f *testing.F) {
	f.Add(true, uint32(7), "/bin/a", "", "a\x00\x00b", "A=1\x00B=")
	f.Fuzz(func(t *testing.T, terminal bool, id uint32, path, dir, args, env string) {
		if strings.Contains(path+dir, "\x00") {
			return
		}
		want := Spec{Terminal: terminal, IDs: []uint32{id, id + 1}[:id%3], Path: path, Dir: dir, Args: strings.Split(args, "\x00"), Env: strings.Split(env, "\x00")[1:]}
		if got := decodeSpec(encodeSpec(want)); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v became %+v", want, got)
		}
	})
}
