package command

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/internal/exit"
	"github.com/isobar-k8s/isobar/internal/output"
)

// The exit statuses of plan, besides 0 for no changes.
const (
	errPlanIncomplete exit.Status = 1
	errPlanHasChanges exit.Status = 2
)

// planReport is what plan prints.
type planReport struct {
	Objects    []objectPlan `json:"objects"`
	Changes    int          `json:"changes"`
	Disruptive int          `json:"disruptive"`
	Errors     int          `json:"errors"`
}

type objectPlan struct {
	Object   string                  `json:"object"`
	Changes  []*cloudprovider.Change `json:"changes,omitempty"`
	Warnings []cloudprovider.Warning `json:"warnings,omitempty"`
	Error    string                  `json:"error,omitempty"`
}

func newPlanCommand(f *flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print every change that the controllers would make, and make none",
		Long: "Print every change that the controllers would make to the cloud and the cluster under the same flags.\n" +
			"It takes no Lease, binds no port and writes nothing. It exits with 0 if there are no changes,\n" +
			"2 if there are some, and 1 if anything could not be planned.",
		Args: cobra.NoArgs,
	}
	format := output.AddFlag(cmd.Flags())
	cmd.RunE = f.action(func(cmd *cobra.Command, s *settings) error {
		previews, err := preview(cmd.Context(), s)
		if err != nil {
			return err
		}
		report := summarize(previews)
		switch err := output.Print(cmd.OutOrStdout(), *format, report, printPlan); {
		case err != nil:
			return err
		case report.Errors > 0:
			return errPlanIncomplete
		case report.Changes > 0:
			return errPlanHasChanges
		default:
			return nil
		}
	})
	return cmd
}

// observer is a manager that acts as the base identity and cannot write to the cluster.
func observer(ctx context.Context, s *settings) (*manager.Manager, kubernetes.Interface, error) {
	config := readOnly(s.cluster)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, nil, fmt.Errorf("make an API client: %w", err)
	}
	if err := checkAccess(ctx, client, "nodes"); err != nil {
		return nil, nil, err
	}
	m, err := warmManager(ctx, s, client, manager.Clients{Base: config})
	return m, client, err
}

func preview(ctx context.Context, s *settings) ([]controllers.Preview, error) {
	m, _, err := observer(ctx, s)
	if err != nil {
		return nil, err
	}
	return m.Preview(ctx)
}

func summarize(previews []controllers.Preview) planReport {
	report := planReport{Objects: []objectPlan{}}
	for _, preview := range previews {
		object := objectPlan{Object: preview.Object}
		if preview.Plan != nil {
			object.Changes, object.Warnings = preview.Plan.Changes(), preview.Plan.Warnings()
		}
		if preview.Err != nil {
			object.Error = controllers.Explain(preview.Err)
			report.Errors++
		}
		for _, change := range object.Changes {
			if report.Changes++; change.Disruptive {
				report.Disruptive++
			}
		}
		report.Objects = append(report.Objects, object)
	}
	return report
}

func printPlan(w io.Writer, report planReport) {
	signs := map[cloudprovider.Verb]string{cloudprovider.Create: "+", cloudprovider.Update: "~", cloudprovider.Delete: "-"}
	for _, object := range report.Objects {
		fmt.Fprintln(w, object.Object)
		for _, change := range object.Changes {
			note := ""
			if change.Disruptive {
				note = "  [interrupts traffic]"
			}
			fmt.Fprintf(w, "  %s %s%s\n", signs[change.Verb], change, note)
		}
		for _, warning := range object.Warnings {
			fmt.Fprintf(w, "  warning: %s\n", warning.Message)
		}
		if object.Error != "" {
			fmt.Fprintf(w, "  error: %s\n", object.Error)
		}
	}
	fmt.Fprintf(w, "Changes: %d. Interrupting traffic: %d. Not planned: %d.\n", report.Changes, report.Disruptive, report.Errors)
}
