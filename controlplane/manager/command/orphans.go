package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/orphans"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/output"
)

// deletionsAtOnce lets the waits for a cloud's slow deletions overlap.
const deletionsAtOnce = 16

// orphanSearch is one run of the orphans command.
type orphanSearch struct {
	format             *output.Format
	delete, yes, force bool

	lister cloudprovider.LoadBalancerLister
	client kubernetes.Interface
}

type orphanRow struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	Service string `json:"service,omitempty"`
	Kept    string `json:"kept,omitempty"`
}

func newOrphansCommand(f *flags) *cobra.Command {
	cmd := &cobra.Command{Use: "orphans", Short: "List the load balancers that have no Service", Args: cobra.NoArgs}
	search := &orphanSearch{format: output.AddFlag(cmd.Flags())}
	cmd.Flags().BoolVar(&search.delete, "delete", false, "Delete those that are proven to be this cluster's, after asking.")
	cmd.Flags().BoolVar(&search.yes, "yes", false, "Do not ask.")
	cmd.Flags().BoolVar(&search.force, "force", false, "Delete even if no load balancer has a Service, which suggests the wrong kubeconfig.")
	cmd.RunE = f.action(search.run)
	return cmd
}

func (o *orphanSearch) run(cmd *cobra.Command, s *settings) error {
	ctx := cmd.Context()
	s.manager.Controllers = nil
	m, client, err := observer(ctx, s)
	if err != nil {
		return err
	}
	balancers, _ := m.Cloud().LoadBalancers()
	lister, lists := balancers.(cloudprovider.LoadBalancerLister)
	if !lists {
		return errors.New("orphans are unknown: this provider cannot list load balancers")
	}
	o.lister, o.client = lister, client
	survey, err := o.find(ctx)
	if err != nil {
		return err
	}
	if err := output.Print(cmd.OutOrStdout(), *o.format, rows(survey.Orphans), printOrphans); err != nil || !o.delete {
		return err
	}
	return o.deleteAll(cmd, survey)
}

func (o *orphanSearch) find(ctx context.Context) (orphans.Survey, error) {
	survey, err := orphans.Find(ctx, o.lister, orphans.ServicesOf(o.client))
	if err != nil {
		return survey, fmt.Errorf("orphans are unknown: %w", err)
	}
	return survey, nil
}

func (o *orphanSearch) deleteAll(cmd *cobra.Command, shown orphans.Survey) error {
	ctx, messages := cmd.Context(), cmd.ErrOrStderr()
	agreed := slices.DeleteFunc(slices.Clone(shown.Orphans), func(orphan orphans.Orphan) bool { return orphan.Kept != "" })
	switch {
	case len(agreed) == 0:
		return nil
	case shown.Matched == 0 && !o.force:
		return cloudprovider.WithRemedy(errors.New("nothing was deleted: no load balancer has a Service here, so this may be another cluster"),
			"check --kubeconfig, or add --force")
	case !o.yes && !confirm(cmd.InOrStdin(), messages, len(agreed)):
		return errors.New("nothing was deleted")
	}

	// The answer may have taken long, so only what is still an orphan goes.
	now, err := o.find(ctx)
	if err != nil {
		return err
	}
	doomed := slices.DeleteFunc(now.Orphans, func(orphan orphans.Orphan) bool { return !slices.Contains(agreed, orphan) })
	progress := log.New(messages, "", 0)
	return errors.Join(loop.Each(len(doomed), deletionsAtOnce, func(i int) error {
		if err := orphans.Delete(ctx, clock.RealClock{}, o.lister, doomed[i]); err != nil {
			return fmt.Errorf("delete %s: %w", doomed[i].Name, err)
		}
		progress.Println("Deleted", doomed[i].Name)
		return nil
	})...)
}

func confirm(in io.Reader, out io.Writer, count int) bool {
	fmt.Fprintf(out, "Load balancers to delete for good: %d. Type yes to go on: ", count)
	answer, _ := bufio.NewReader(in).ReadString('\n') // No answer is a no.
	return strings.EqualFold(strings.TrimSpace(answer), "yes")
}

func rows(found []orphans.Orphan) []orphanRow {
	all := make([]orphanRow, len(found))
	for i, orphan := range found {
		all[i] = orphanRow{Name: orphan.Name, Address: orphan.Address, Service: strings.Trim(orphan.Service.String(), "/"), Kept: orphan.Kept}
	}
	return all
}

func printOrphans(w io.Writer, found []orphanRow) {
	if len(found) == 0 {
		fmt.Fprintln(w, "Orphans: none")
		return
	}
	fmt.Fprintln(w, "NAME\tADDRESS\tMADE FOR\tKEPT BECAUSE")
	for _, orphan := range found {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", orphan.Name, cmp.Or(orphan.Address, "-"), cmp.Or(orphan.Service, "unknown"), cmp.Or(orphan.Kept, "-"))
	}
}
