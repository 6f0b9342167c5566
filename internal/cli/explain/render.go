package explain

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podgate/podgate/internal/cli/output"
)

// Render implements [output.Report].
func (r *Report) Render(page *output.Page) {
	for _, l := range r.Chain {
		r.renderLink(page, l, "", "")
	}
	page.Line("")
	r.renderVerdict(page)
	page.Notes(r.Notes)
}

// renderLink takes the tree's lines for the link's own row, and for the rows below it.
func (r *Report) renderLink(page *output.Page, l *Link, own, below string) {
	text := l.title()
	if l.Detail != "" {
		text += ": " + l.Detail
	}
	if l == r.verdict && isBroken(l) {
		text += "  ← first broken link"
	}
	page.Item(own, l.State, text)
	if l.Cause != "" && (r.verdict == nil || l.Cause != r.verdict.Cause) && l.State != output.Waiting {
		indent := below + "  "
		if len(l.Links) > 0 {
			indent = below + "│ "
		}
		page.Paragraph(indent, indent, strings.Trim(string(l.Reason)+": "+l.Cause+": "+l.Fix, ": "))
	}
	for i, next := range l.Links {
		if i < len(l.Links)-1 {
			r.renderLink(page, next, below+"├─ ", below+"│  ")
		} else {
			r.renderLink(page, next, below+"└─ ", below+"   ")
		}
	}
}

func (l *Link) title() string { return strings.TrimSpace(l.Kind + " " + l.Name) }

func (r *Report) renderVerdict(page *output.Page) {
	v := r.Verdict
	if v == nil {
		page.Line("Nothing is broken.")
		return
	}
	if v.Kind == protectionKind && v.State == output.Unknown {
		page.Line("Nothing is broken that can be seen, but protection is not certain.")
	}
	headline := map[output.State]string{output.Broken: "Broken: ", output.Waiting: "Waiting:", output.Warning: "Warning:", output.Unknown: "Unknown:"}[v.State]
	text := v.title()
	if v.Reason != "" {
		text = string(v.Reason) + " at " + text
	}
	if v.WaitingSeconds > 0 {
		text += "; the gate has waited " + duration.HumanDuration(time.Duration(v.WaitingSeconds)*time.Second)
	}
	const indent = "         "
	page.Paragraph(headline+" ", indent, text)
	page.Paragraph("Cause:   ", indent, v.Cause)
	page.Paragraph("Fix:     ", indent, v.Fix)
	if v.Command != "" {
		page.Line("%s%s", indent, v.Command)
	}
}
