// Package output writes the reports of the commands: as JSON or YAML, or as text that is safe for
// a terminal whatever the cluster or AWS said.
package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

// Format is the value of --output.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
	YAML Format = "yaml"
)

// String implements pflag.Value.
func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	switch format := Format(strings.ToLower(strings.TrimSpace(text))); format {
	case Text, JSON, YAML:
		*f = format
	case "yml":
		*f = YAML
	case "wide", "":
		*f = Text
	default:
		return errors.New("use text, json or yaml")
	}
	return nil
}

// Report is the result of a command. Its exported fields are its JSON.
type Report interface{ Render(*Page) }

// Printer writes reports one after another.
type Printer struct {
	Out    io.Writer
	Format Format
	last   string
}

// Print writes a report, unless it reads the same as the one before.
func (p *Printer) Print(r Report) error {
	text, err := p.encode(r)
	if err != nil || text == p.last {
		return err
	}
	var separator string
	if p.last != "" {
		separator = map[Format]string{Text: "\n", YAML: "---\n"}[p.Format]
	}
	p.last = text
	_, err = io.WriteString(p.Out, separator+text)
	return err
}

func (p *Printer) encode(r Report) (string, error) {
	if p.Format == Text {
		page := &Page{Colour: wantsColour(p.Out)}
		r.Render(page)
		return page.String(), nil
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(r); err != nil {
		return "", fmt.Errorf("cannot encode the report: %w", err)
	}
	if p.Format == JSON {
		return escapeJSON(out.String()), nil
	}
	text, err := yaml.JSONToYAML([]byte(escapeJSON(out.String())))
	return string(text), err
}

func wantsColour(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}
