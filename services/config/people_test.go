package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEachNameLeadsToAllOfAPersons(t *testing.T) {
	c, err := Parse("/home", []byte(`{approver: {people: [{names: ["ana", "a.lind@example.com"], groups: ["sre"]}, {names: ["bo"], groups: ["dba"]}]},
		approvals: {exec: {targets: [{channel: "telegram", to: "1", token: {file: "t"}, approvers: [{id: "7", name: "A.Lind@example.com", groups: ["chat"]}, "8"]}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"ANA", "a.lind@example.com", "telegram:7"} {
		found := c.PersonCalled(name)
		names := strings.Fields(strings.ToLower(strings.Join(found.Names, " ")))
		slices.Sort(names)
		equal(t, name, Person{slices.Compact(names), found.Groups}, Person{[]string{"a.lind@example.com", "ana", "telegram:7"}, []string{"sre"}})
	}
	equal(t, "a stranger", c.PersonCalled("telegram:8", ""), Person{Names: []string{"telegram:8", ""}})
}

func TestBadPeople(t *testing.T) {
	for want, people := range map[string]string{"at least one": `{groups: ["a"]}`, "no name": `{names: [""]}`, "one entry": `{names: ["ana"]}, {names: ["Ana"]}`} {
		if _, err := Parse("/home", []byte(`{approver: {people: [`+people+`]}}`)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", people, err)
		}
	}
}
