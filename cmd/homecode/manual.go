package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const manualEnd = `.SH EXIT STATUS
0 done, 1 failed, 2 wrong usage, 3 the agent could not finish, 130 interrupted.
.SH FILES
.TP
.I ~/.config/homecode/
Settings, personas and roles.
.TP
.I ~/.local/state/homecode/
Conversations, grants and the undo log.
.TP
.I ~/.cache/homecode/
Saved prompt caches.
.TP
.I ~/.cache/huggingface/hub/
Models.
.TP
.I ~/.llama/
llama.cpp and its log.
.TP
.I ~/.homecode_history
Input history.
.SH SEE ALSO
The full manual, environment variables included, is the
.I docs
folder of the release archive, or
.IR /usr/share/doc/homecode/docs .
`

// manualCommand prints the man page that make dist packs. cobra's own
// generator would link a Markdown renderer into every start.
func manualCommand() *cobra.Command {
	return &cobra.Command{Use: "__manual", Hidden: true, Args: takes(cobra.NoArgs),
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := io.WriteString(command.OutOrStdout(), manual(command.Root()))
			return err
		}}
}

func manual(root *cobra.Command) string {
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	var page strings.Builder
	fmt.Fprintf(&page, ".TH HOMECODE 1 \"\" \"homecode %s\"\n.nh\n.ad l\n.SH NAME\nhomecode \\- %s\n", version, roff(root.Short))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n.B homecode\n[command] [flags]\n.SH DESCRIPTION\n%s\n.SH OPTIONS\n", roff(root.Long))
	manualFlags(&page, root)
	page.WriteString(".SH COMMANDS\n")
	manualCommands(&page, root)
	fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s\n.fi\n%s", roff(root.Example), manualEnd)
	return page.String()
}

func manualCommands(page *strings.Builder, parent *cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.IsAvailableCommand() {
			continue
		}
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR\n%s\n.RS\n", roff(parent.CommandPath()+" "+command.Use), roff(command.Short))
		manualFlags(page, command)
		page.WriteString(".RE\n")
		manualCommands(page, command)
	}
}

func manualFlags(page *strings.Builder, command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		names := "--" + flag.Name
		if flag.Shorthand != "" {
			names = "-" + flag.Shorthand + ", " + names
		}
		value, usage := pflag.UnquoteUsage(flag)
		if value != "" && flag.NoOptDefVal != "" {
			value = "[" + value + "]"
		}
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(names), roff(value), roff(usage))
	})
}

// roff keeps text from being read as a request, and its quotes and hyphens fit to paste into a shell.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n", "\n\\&").Replace(text)
}
