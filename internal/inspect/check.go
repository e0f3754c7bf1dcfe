package inspect

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/livefile"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch/manifest"
)

// Check is the command that validates manifests offline.
type Check struct {
	Paths   []string `arg:"" name:"path" help:"Files or folders of YAML or JSON; - is standard input. Folders in a folder are not read. An object in a later path replaces that of an earlier one."`
	Partial bool     `help:"A Service, Secret or ConfigMap that is not in the input is a note, not a problem."`
	config.Routing
	config.Members
	Output
}

// Run implements the command. It fails if it finds any problem.
func (c *Check) Run(in io.Reader, out io.Writer) error {
	r, err := newPipeline(c.Routing, nil, nil)
	if err != nil {
		return err
	}
	r.Options.SecretsUnknown, r.Options.Offline, r.Options.Partial = true, true, c.Partial
	if err := c.setMembers(&r.Options); err != nil {
		return err
	}
	files, failures := c.readFiles(in)
	if err := r.Sources.SetFiles(files); err != nil {
		failures = append(failures, err)
	}
	failures = append(failures, lostGuards(files, r.Options.GatewayAPI.Controller)...)
	r.Build()

	table := r.Live.Table()
	report := newReport(table, files, failures, findBetweenObjects(table, files, r.Options))
	found := newSurvey(table, r.Options, files)
	for _, folder := range manifest.UnreadFolders(c.Paths) {
		found.miss(folder + ": this folder was not read; give it too")
	}
	report.Unserved = append([]string{}, found.notes...)
	// For a move, a difference from another controller is to be known of, and is no failure.
	isMove := r.Options.ChecksMove()
	count, failure := len(slices.Collect(table.Routes())), report.failure(isMove)
	if failure == nil && count == 0 && found.missed {
		failure = errors.New("nothing in the input would be served")
	}
	if c.Output.Output == "json" {
		return errors.Join(WriteJSON(out, report), failure)
	}

	var rows [][]string
	for _, note := range report.Unserved {
		rows = append(rows, []string{note})
	}
	if isMove {
		return errors.Join(writeTable(out, append(rows, report.moveRows(r.Options.IngressAuth)...)), failure)
	}
	rows = append(rows, report.problemRows()...)
	switch total := counted(count, "route") + " in " + counted(len(files), "file"); {
	case failure != nil:
	case len(rows) > 0:
		rows = append(rows, []string{"no problem in the rest: " + total})
	default:
		rows = [][]string{{"ok: " + total}}
	}
	return errors.Join(writeTable(out, rows), failure)
}

// setMembers tells translation of --allow-machines and --providers. One that is not given is unknown, not empty.
func (c *Check) setMembers(options *translate.Options) error {
	members, _, err := c.Allow()
	if err != nil {
		return err
	}
	options.KnowsMachines, options.Machines = len(members.Machines) > 0, members.Machines
	options.KnowsProviders, options.HasFurtherProviders = c.Providers != "", c.Providers != ""
	providers, err := c.FurtherProviders(nil, nil)
	for _, provider := range providers {
		options.Providers = append(options.Providers, provider.Name)
	}
	return err
}

// readFiles lays each path over those before it.
func (c *Check) readFiles(in io.Reader) (files []*manifest.File, failures []error) {
	for _, path := range c.Paths {
		later, failed := readPath(manifest.Reader{GatewayAPI: c.GatewayAPI}, path, in)
		files = manifest.Overlay(files, later)
		failures = append(failures, failed...)
	}
	hasObject := slices.ContainsFunc(files, func(file *manifest.File) bool { return file.Documents > 0 })
	if !hasObject && len(failures) == 0 { // as when the program before us in a pipe has failed
		failures = append(failures, errors.New("there is no Kubernetes object in "+strings.Join(c.Paths, ", ")))
	}
	return files, failures
}

// readPath reads a file, the files of a folder, or for "-" the standard input.
func readPath(reader manifest.Reader, path string, in io.Reader) (files []*manifest.File, failures []error) {
	keep := func(file *manifest.File, err error) {
		if err != nil {
			failures = append(failures, err)
		} else {
			files = append(files, file)
		}
	}
	if path == "-" {
		text, err := livefile.Text(in, manifest.MaxBytes)
		if err != nil {
			return nil, []error{fmt.Errorf("standard input: %w", err)}
		}
		keep(reader.Parse("standard input", text))
		return files, failures
	}
	found, err := manifest.List(path)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file; folders in it are not read", path)
	}
	if err != nil {
		return nil, []error{err}
	}
	for _, name := range found {
		keep(reader.Read(name))
	}
	return files, failures
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
