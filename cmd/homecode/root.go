package main

import (
	"strings"

	"github.com/spf13/cobra"

	"homecode/personas"
)

// pickConversation is what --resume holds when it is given no id.
const pickConversation = "?"

// chatFlags are the flags that only the root command has.
type chatFlags struct {
	task, role, resume string
	resumeLast         bool
	install, scan      bool
}

func newRoot(a *app) *cobra.Command {
	var own chatFlags
	root := &cobra.Command{
		Use:   "homecode",
		Short: "A coding agent that runs its own model on this machine",
		Long: "homecode is a coding agent that runs its own model on this machine.\n" +
			"Run it in your project: it sets up what is missing, and asks before it downloads or changes anything.",
		Example: "  homecode\n  homecode -p 'why does the build fail?'\n  homecode -p 'fix the test' --allow edit_file --allow 'bash:go test'",
		Version: strings.TrimSpace(version + " " + builtFrom()),
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) == 1 && own.resume == pickConversation:
				own.resume = args[0]
			case len(args) > 0:
				if near := command.SuggestionsFor(args[0]); len(near) > 0 && len(args) == 1 {
					return usagef("unknown command %q; did you mean %s?", args[0], near[0])
				}
				return usagef("unknown command %q; give a task in quotes after -p", args[0])
			}
			return nil
		},
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
		RunE: a.loaded(func(command *cobra.Command, _ []string) error {
			switch ctx := command.Context(); {
			case own.install || a.update:
				return a.upgrade(ctx, own.install, a.update)
			case own.scan:
				return a.scan(ctx)
			case own.resumeLast && own.resume != "":
				return usagef("--continue and --resume do not go together")
			case command.Flags().Changed("prompt"):
				return a.runTask(ctx, own)
			default:
				return a.runREPL(ctx, own)
			}
		}),
	}
	root.SetVersionTemplate("homecode {{.Version}}\n")
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })

	flags := root.Flags()
	flags.StringVarP(&own.task, "prompt", "p", "", "do one task and exit; piped input is added to `TEXT`")
	flags.StringVar(&own.role, "role", personas.Chat, "work as the role of this `NAME`")
	flags.StringVar(&a.persona, "persona", "", "speak as the persona of this `NAME`")
	flags.BoolVarP(&own.resumeLast, "continue", "c", false, "go on with this project's last conversation")
	flags.StringVar(&own.resume, "resume", "", "go on with the conversation of this `ID`, or pick one")
	flags.Lookup("resume").NoOptDefVal = pickConversation
	flags.BoolVar(&own.install, "install", false, "install or upgrade llama.cpp, then exit")
	flags.BoolVar(&a.update, "update", false, "replace homecode with its latest release, then exit")
	flags.BoolVar(&own.scan, "scan", false, "list the model servers that run on this machine, then exit")
	a.declare(root.PersistentFlags())

	root.AddCommand(a.doctorCommand(), a.evalCommand(), a.modelsCommand(), a.serverCommand(), a.lisaCommand(), a.roomCommand(), manualCommand())
	root.AddCommand(a.undoCommands()...)
	return root
}

// takes checks the number of a command's arguments.
func takes(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if err := check(command, args); err != nil {
			return usagef("%w\nUsage: %s", err, command.UseLine())
		}
		return nil
	}
}
