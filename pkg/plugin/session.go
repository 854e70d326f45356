package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	ledgerclient "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/paging"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// client-go's default of 5 requests a second would take a minute over 300 orphans.
const (
	clientQPS   = 100
	clientBurst = 300
)

// operatorRole is the chart's ClusterRole for those who change things.
const operatorRole = "volume-ledger-operator"

// session is one run of the plugin: its streams and its kubeconfig flags.
type session struct {
	genericiooptions.IOStreams
	flags *genericclioptions.ConfigFlags
}

// cluster is the API server, as the operator may use it.
type cluster struct {
	config    *rest.Config
	kube      kubernetes.Interface
	intents   ledgerclient.VolumeProvisioningIntentInterface
	deletions ledgerclient.VolumeDeletionInterface
	pauses    ledgerclient.DeletionPauseInterface
	// user signs orders. It may be empty.
	user string
	// namespace is where pvc/NAME and --claim point.
	namespace string
}

func (s *session) namespace() (string, error) {
	namespace, _, err := s.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	return namespace, nil
}

func (s *session) connect() (*cluster, error) {
	config, err := s.flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.QPS, config.Burst = clientQPS, clientBurst
	config.Wrap(paging.Bound)
	config.WarningHandler = rest.NewWarningWriter(s.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	c := &cluster{config: config}
	if c.namespace, err = s.namespace(); err != nil {
		return nil, err
	}

	ledger, err := ledgerclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	c.intents, c.deletions, c.pauses = ledger.VolumeProvisioningIntents(), ledger.VolumeDeletions(), ledger.DeletionPauses()

	builtIn := rest.CopyConfig(config)
	builtIn.ContentType = runtime.ContentTypeProtobuf
	if c.kube, err = kubernetes.NewForConfig(builtIn); err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	return c, nil
}

// inContext returns a session with the same flags for another context. Flags keep
// the kubeconfig that they first load, and cli-runtime has no way to copy them.
func (s *session) inContext(name string) *session {
	flags := genericclioptions.NewConfigFlags(true)
	for field, value := range reflect.ValueOf(flags).Elem().Fields() {
		if field.IsExported() {
			value.Set(reflect.ValueOf(s.flags).Elem().FieldByIndex(field.Index))
		}
	}
	flags.Context = &name
	return &session{IOStreams: s.IOStreams, flags: flags}
}

// identify asks who the operator is. An order counts without that, so failure is no error.
func (c *cluster) identify(ctx context.Context) {
	review, err := c.kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		c.user = text.Line(review.Status.UserInfo.Username, validation.DNS1123SubdomainMaxLength)
	}
}

// parseName reads a flag's value of the form [NAMESPACE/]NAME.
func (s *session) parseName(flag, value string) (types.NamespacedName, error) {
	namespace, err := s.namespace()
	name := types.NamespacedName{Namespace: namespace, Name: value}
	if before, after, qualified := strings.Cut(value, "/"); qualified {
		name = types.NamespacedName{Namespace: before, Name: after}
	}
	if err == nil && len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		err = fmt.Errorf("--%s %q is not of the form NAMESPACE/NAME", flag, value)
	}
	return name, err
}

// ignoreNamespace is for commands whose answer would mislead if it were partial.
func (s *session) ignoreNamespace(command string) {
	if *s.flags.Namespace != "" {
		say(s.ErrOut, "Note: %s covers all namespaces, whatever -n says.", command)
	}
}

// look connects, surveys, and checks the value of --driver, which may be empty.
func (s *session) look(ctx context.Context, driver string) (*cluster, *survey, error) {
	c, err := s.connect()
	if err != nil {
		return nil, nil, err
	}
	found, err := c.survey(ctx)
	if err != nil {
		return nil, nil, err
	}
	if found.noCRD {
		return nil, nil, errors.New("this cluster has no VolumeProvisioningIntent CRD: check the context, or install the volume-ledger chart")
	}
	for _, r := range found.where(record.unreadable) {
		say(s.ErrOut, "WARNING: %s", r.Unreadable)
	}
	if err := found.checkDriver(driver); err != nil {
		return nil, nil, err
	}
	for _, err := range found.forbidden {
		say(s.ErrOut, "WARNING: not checked, so a delay, a pause or a missing node may not show: %v", err)
	}
	return c, found, nil
}

// invocation starts each command that the plugin suggests. It repeats the flags
// that chose the cluster, so that a pasted command does not reach another one.
func (s *session) invocation() string {
	words := []string{displayName}
	for _, flag := range []struct{ name, value string }{
		{"kubeconfig", *s.flags.KubeConfig}, {"context", *s.flags.Context},
		{"cluster", *s.flags.ClusterName}, {"server", *s.flags.APIServer},
	} {
		if flag.value != "" {
			words = append(words, "--"+flag.name+"="+shellWord(flag.value))
		}
	}
	return strings.Join(words, " ")
}

// kubectl starts a command of kubectl's own, for the same cluster as an invocation.
func kubectl(invocation string) string { return "kubectl" + invocation[len(displayName):] }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes text for a command that the operator may paste.
func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(line(word), "'", `'\''`) + "'"
}

// confirm returns nil only if the operator types one of the answers.
func (s *session) confirm(ctx context.Context, question string, answers ...string) error {
	fmt.Fprint(s.ErrOut, question, " ")
	typed := make(chan string, 1)
	go func() {
		// Input that cannot be read is no answer, which the empty string says.
		answer, _ := bufio.NewReader(s.In).ReadString('\n')
		typed <- answer
	}()
	select {
	case answer := <-typed:
		if slices.Contains(answers, strings.ToLower(strings.TrimSpace(answer))) {
			return nil
		}
		if answer != "" {
			return errors.New("not confirmed; nothing was changed")
		}
		fmt.Fprintln(s.ErrOut)
		return errors.New("there is no input to confirm with, so nothing was changed; pass --yes to go ahead unasked")
	case <-ctx.Done():
		fmt.Fprintln(s.ErrOut)
		return errors.New("interrupted; nothing was changed")
	}
}
