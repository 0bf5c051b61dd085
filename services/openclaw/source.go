package openclaw

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

// readApprovals returns the document that OpenClaw would use, or nil, and where it is. Older
// versions have only the file. Newer ones move it into the database, and run nothing while the
// two disagree.
func readApprovals(o Options) (document object, origin string, err error) {
	path, database := filepath.Join(o.From, config.ApprovalsFileName), filepath.Join(o.From, "state", "openclaw.sqlite")
	if _, err := os.Lstat(path + ".doctor-importing"); err == nil {
		return nil, "", fmt.Errorf("OpenClaw has not finished moving %s: run `openclaw doctor --fix` first", path)
	}
	inFile, fileErr := readDocument(path, config.ReadFile)
	inDatabase, databaseErr := readDocument(database, o.ReadDatabase)
	switch {
	case fileErr != nil || databaseErr != nil:
		return nil, "", errors.Join(fileErr, databaseErr)
	case inDatabase == nil:
		return inFile, path, nil
	case len(policyOf(inFile)) > 0 && !reflect.DeepEqual(policyOf(inFile), policyOf(inDatabase)):
		return nil, "", fmt.Errorf("%s and %s hold different approvals, and OpenClaw runs no commands until that is settled: "+
			"move the file away to use the database, or run `openclaw doctor --fix`", path, database)
	}
	return inDatabase, database, nil
}

func readDocument(path string, read func(string) ([]byte, error)) (document object, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if read == nil {
		return nil, fmt.Errorf("%s may hold approvals, and nothing was given to read it with", path)
	}
	data, err := read(path)
	if err != nil || data == nil {
		return nil, err
	}
	if err := cmp.Or(strictjson.DecodeFile(data, &document), refuseNulls(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return document, nil
}

// refuseNulls finds a restriction that is null, which decoding would drop in silence.
func refuseNulls(data []byte) error {
	doc, err := strictjson.Edit(data)
	if err != nil {
		return err
	}
	restrictions := []string{"security", "ask", "askFallback", "autoAllowSkills", "argPattern", "args", "cwd", "expiresAt"}
	holders := []*strictjson.Node{doc.Root.Get("defaults")}
	for _, agent := range items(doc.Root.Get("agents")) {
		holders = append(holders, agent)
		holders = append(holders, items(agent.Get("allowlist"))...)
	}
	for _, holder := range holders {
		for _, item := range items(holder) {
			if slices.Contains(restrictions, item.Key) && holder.Get(item.Key) == nil {
				return fmt.Errorf("a key %q is null, which would restrict nothing: give it a value, or leave it out", item.Key)
			}
		}
	}
	return nil
}

func items(n *strictjson.Node) []*strictjson.Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// policyOf returns the parts of a document that say something about commands.
func policyOf(document object) object {
	policy := object{}
	for _, key := range []string{"defaults", "agents"} {
		if part, ok := document[key].(object); document[key] != nil && (!ok || len(part) > 0) {
			policy[key] = document[key]
		}
	}
	return policy
}
