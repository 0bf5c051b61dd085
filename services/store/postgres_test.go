package store

import (
	"strings"
	"testing"
)

func TestTLSToAnotherMachineIsNotLeftToTheNetwork(t *testing.T) {
	for _, row := range []struct{ url, variable, refused string }{
		{url: "postgres://u:secret@db.example/x", refused: "db.example"},
		{url: "postgres://u:secret@192.0.2.1/x?sslmode=prefer", refused: "192.0.2.1"},
		{url: "postgres://u:secret@db.example/x?sslmode=allow", refused: "db.example"},
		{url: "postgres://u:secret@localhost,standby.example/x", refused: "standby.example"},
		{url: "postgres://u:secret@db.example/x", variable: "verify-full"},
		{url: "postgres://u:secret@db.example,standby.example/x?sslmode=verify-full"},
		{url: "postgres://u:secret@db.example/x?sslmode=require"},
		{url: "postgres://u:secret@db.example/x?sslmode=disable"},
		{url: "postgres://u:secret@localhost/x"},
		{url: "postgres://u:secret@[::1]:5432/x"},
		{url: "postgres:///x?host=/run/postgresql"},
	} {
		t.Setenv("PGSSLMODE", row.variable)
		_, err := Postgres{URL: row.url}.connConfig()
		if (err != nil) != (row.refused != "") || err != nil && (!strings.Contains(err.Error(), row.refused) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%+v: got %v", row, err)
		}
	}
}
