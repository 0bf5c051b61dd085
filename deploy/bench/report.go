package main

import (
	"cmp"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
)

// row is a line of the table. Its baseline, if any, has a figure for each of its own.
type row struct {
	through, measure  string
	figures, baseline []float64
}

// report prints rows as they come.
type report struct {
	to     io.Writer
	headed bool
}

func (p *report) add(r *rig, workload string, rows []row) error {
	var out strings.Builder
	if !p.headed {
		p.headed = true
		out.WriteString(heading(r))
	}
	for _, row := range rows {
		var ratios []string
		for i, baseline := range row.baseline {
			ratios = append(ratios, fmt.Sprintf("%.2fx", row.figures[i]/baseline))
		}
		cells := []string{workload, row.through, row.measure, format(row.figures), format(row.baseline), strings.Join(ratios, " / ")}
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(cell, "|", `\|`)
		}
		fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
		workload = ""
	}
	_, err := io.WriteString(p.to, out.String())
	return err
}

func heading(r *rig) string {
	note := "The baseline is the floor (a local `bash -c`) unless the measure names another."
	if r.options.quick {
		note += " A quick run: too few samples to quote."
	}
	return fmt.Sprintf("%s, %d cores, %s/%s, %s, containment: %s\n\n%s\n\n", cpuModel(), runtime.NumCPU(),
		runtime.GOOS, runtime.GOARCH, runtime.Version(), r.status.Host.Containment, note) +
		"| Workload | Door or process | Measure | Reins | Baseline | Ratio |\n|---|---|---|--:|--:|--:|\n"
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
