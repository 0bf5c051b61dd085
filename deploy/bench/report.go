package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// row is a line of the table. Its baseline, if any, has a figure for each of its own.
type row struct {
	through, measure  string
	figures, baseline []float64
}

// result is a workload's rows. One that failed has none.
type result struct {
	workload string
	rows     []row
}

// report is a run's results, which it prints as Markdown.
type report struct {
	heading string
	results []result
}

func (p *report) String() string {
	byDoor := table{"Doors", "Times are in ratio to the floor's, so lower is better; for rates higher is. The CLI and `ssh` are whole processes.", 2, []string{"Workload", "Measure"}, nil}
	rest := table{"The rest", "The baseline is the floor unless the measure names another.", 3, []string{"Workload", "Door or process", "Measure", "Reins", "Baseline", "Ratio"}, nil}
	goals := table{"Targets", "Where several hosts or commands count, the figure is the worst. Commands go through the Go client unless a door is named.", 2, []string{"Work", "Target", "Measured", "Met"}, nil}
	for _, d := range doors {
		byDoor.columns = append(byDoor.columns, d.name)
	}
	for _, result := range p.results {
		name, others := result.workload, result.rows
		if len(others) > 0 && others[0].through == floorDoor {
			var cells []string
			cells, others = doorCells(result.rows)
			byDoor.lines = append(byDoor.lines, append([]string{name, result.rows[0].measure}, cells...))
		}
		for _, r := range others {
			rest.lines, name = append(rest.lines, []string{name, r.through, r.measure, format(r.figures), format(r.baseline), r.ratios()}), ""
		}
	}
	for _, t := range targets {
		if line := t.judge(p.results); line != nil {
			goals.lines = append(goals.lines, line)
		}
	}
	return p.heading + byDoor.String() + rest.String() + goals.String()
}

// doorCells returns a cell for each door, and the rows that are of none.
func doorCells(rows []row) (cells []string, others []row) {
	cells = make([]string, len(doors))
	for _, r := range rows {
		switch i := slices.IndexFunc(doors, func(d door) bool { return d.name == r.through }); {
		case i < 0:
			others = append(others, r)
		case r.through == floorDoor:
			cells[i] = format(r.figures)
		case len(r.figures) == 1:
			cells[i] = format(r.figures) + " (" + r.ratios() + ")"
		default:
			cells[i] = r.ratios()
		}
	}
	return cells, others
}

func (r row) ratios() string {
	var ratios []string
	for i, baseline := range r.baseline {
		ratios = append(ratios, fmt.Sprintf("%.2fx", r.figures[i]/baseline))
	}
	return strings.Join(ratios, " / ")
}

// table is a section of the report. Its first columns hold text, and the others figures.
type table struct {
	title, note string
	textColumns int
	columns     []string
	lines       [][]string
}

func (t table) String() string {
	if len(t.lines) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\n## %s\n\n%s\n\n| %s |\n|%s%s\n", t.title, t.note, strings.Join(t.columns, " | "),
		strings.Repeat("---|", t.textColumns), strings.Repeat("--:|", len(t.columns)-t.textColumns))
	for _, cells := range t.lines {
		for _, cell := range cells {
			fmt.Fprintf(&out, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		out.WriteString("|\n")
	}
	return out.String()
}

func heading(r *rig) string {
	text := fmt.Sprintf("%s, %d cores, %s/%s, %s, containment: %s.\n", cpuModel(), runtime.NumCPU(),
		runtime.GOOS, runtime.GOARCH, runtime.Version(), r.status.Host.Containment)
	if program, err := findOpenSSH(); err != nil {
		text += err.Error() + ".\n"
	} else {
		version, _ := exec.Command(program, "-V").CombinedOutput()
		text += "The peer is " + strings.TrimSpace(string(version)) + ".\n"
	}
	if r.options.quick {
		text += "A quick run: too few samples, and too little data, to quote.\n"
	}
	return text
}

func cpuModel() string {
	model := value(readProc("/proc/cpuinfo"), "model name")
	if runtime.GOOS == "darwin" {
		brand, _ := exec.Command("sysctl", "-n", "machdep.cpu.brand_string").Output()
		model = strings.TrimSpace(string(brand))
	}
	return cmp.Or(model, "unknown CPU")
}

// format keeps about three digits, which is more than a second run repeats.
func format(figures []float64) string {
	texts := make([]string, len(figures))
	for i, figure := range figures {
		decimals := 0
		for limit := 100.0; figure < limit && decimals < 2; limit /= 10 {
			decimals++
		}
		texts[i] = fmt.Sprintf("%.*f", decimals, figure)
	}
	return strings.Join(texts, " / ")
}
