package fleet

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/runview"
)

// WriteText writes the report for a person. Each line from a node is marked and escaped, so that
// none can pass for a header. On a terminal, where a long line wraps, headers are also bold.
func (r Report) WriteText(to io.Writer, terminal bool) error {
	out := bufio.NewWriter(to)
	heading := func(text string) {
		if text = approvalview.Visible(text); terminal {
			text = "\x1b[1m" + text + "\x1b[0m"
		}
		fmt.Fprintln(out, text)
	}
	for _, group := range r.Groups {
		names := make([]string, len(group.Nodes))
		for i, node := range group.Nodes {
			names[i] = node.Name
		}
		heading(fmt.Sprintf("== %s (%d): %s", strings.Join(names, ", "), len(names), group.Summary))
		group.Stdout.writeText(out, "  | ")
		group.Stderr.writeText(out, "  ! ")
		for _, node := range group.Nodes {
			for _, warning := range node.Warnings {
				fmt.Fprintf(out, "  warning from %s: %s\n", node.Name, warning)
			}
		}
	}
	heading(fmt.Sprintf("%d of %d succeeded.", r.Succeeded, r.Total))
	return out.Flush()
}

func (o Output) writeText(out io.Writer, mark string) {
	writeLines(out, mark, o.Text)
	if o.CutBytes > 0 {
		fmt.Fprintf(out, "  [%d of %d bytes cut]\n", o.CutBytes, o.Bytes)
	}
	writeLines(out, mark, o.Tail)
}

func writeLines(out io.Writer, mark, text string) {
	for line := range strings.Lines(text) {
		if rest, ended := strings.CutSuffix(line, "\n"); ended {
			line = strings.TrimSuffix(rest, "\r")
		}
		cells := strings.Split(line, "\t")
		for i, cell := range cells {
			cells[i] = approvalview.Visible(cell)
		}
		fmt.Fprintln(out, mark+strings.Join(cells, "\t"))
	}
}

// WriteJSON also escapes the invisible characters that JSON allows, since a terminal obeys some of them.
func (r Report) WriteJSON(to io.Writer) error {
	out := bufio.NewWriter(to)
	fmt.Fprintf(out, "{\n  \"total\": %d,\n  \"succeeded\": %d,\n  \"groups\": [", r.Total, r.Succeeded)
	// One group at a time, since escaping can make text six times as long.
	for i, group := range r.Groups {
		encoded, err := runview.JSON(group, "    ", "  ")
		if err != nil {
			return err
		} else if i > 0 {
			fmt.Fprint(out, ",")
		}
		fmt.Fprintf(out, "\n    %s", encoded)
	}
	fmt.Fprint(out, "\n  ]\n}\n")
	return out.Flush()
}
