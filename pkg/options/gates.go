package options

import (
	"maps"
	"slices"
	"strings"
)

const (
	gateTopology        = "Topology"
	gateAttributesClass = "VolumeAttributesClass"
	gateCrossNamespace  = "CrossNamespaceVolumeDataSource"
	gateReleaseLease    = "ReleaseLeaderElectionOnExit"
	gateAllAlpha        = "AllAlpha"
	gateReclaimPolicy   = "HonorPVReclaimPolicy"
)

// libraryGates are those of k8s.io/apiserver and k8s.io/component-base, past and
// present. csi-provisioner accepts them because it links those libraries, so a
// chart may set one. They are listed so that a misspelled gate is still an error.
var libraryGates = strings.Fields(`
	AllBeta APIListChunking APIPriorityAndFairness APIResponseCompression APIServerIdentity APIServerTracing
	APIServerWebhookAuthenticationToken APIServingWithRoutine AdmissionWebhookMatchConditions AdvancedAuditing
	AggregatedDiscoveryEndpoint AggregatedDiscoveryRemoveBetaType AllowParsingUserUIDFromCertAuth
	AllowUnsafeMalformedObjectDeletion AnonymousAuthConfigurableEndpoints AuthorizeWithSelectors BtreeWatchCache
	CBORServingAndStorage ComponentFlagz ComponentSLIs ComponentStatusz ConcurrentWatchObjectDecode
	ConsistentListFromCache ConsistentListFromCacheSkipTimeoutFallback ConstrainedImpersonation ContextualLogging
	CoordinatedLeaderElection CustomResourceValidationExpressions DeclarativeValidation DeclarativeValidationBeta
	DeclarativeValidationTakeover DetectCacheInconsistency DryRun EfficientWatchResumption EtcdRangeStream
	ExcludeAdmissionWebhookVirtualResources InPlacePodVerticalScaling KMSv1 KMSv2 KMSv2KDF ListFromCacheSnapshot
	LoggingAlphaOptions LoggingBetaOptions ManifestBasedAdmissionControlConfig MutatingAdmissionPolicy
	NativeHistograms OpenAPIEnums OpenAPIV3 RemainingItemCount RemoteRequestHeaderUID RemoveSelfLink
	ResilientWatchCacheInitialization RetryGenerateName SeparateCacheWatchRPC ServerSideApply
	ServerSideFieldValidation ShardedListAndWatch SizeBasedListCostEstimate StorageVersionAPI StorageVersionHash
	StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf StrictCostEnforcementForVAP
	StrictCostEnforcementForWebhooks StructuredAuthenticationConfiguration
	StructuredAuthenticationConfigurationEgressSelector StructuredAuthenticationConfigurationJWKSMetrics
	StructuredAuthorizationConfiguration TokenRequestServiceAccountUIDValidation UnauthenticatedHTTP2DOSMitigation
	UnknownVersionInteroperabilityProxy ValidatingAdmissionPolicy WatchBookmark
	WatchCacheInitializationPostStartHook WatchFromStorageWithoutResourceVersion WatchList WatchListCompression
	WebhookRoundTripLoadBalancing ZeroLimitedNominalConcurrencyShares`)

func (c *commandLine) resolveGates() {
	alpha := c.gates[gateAllAlpha]
	c.Gates = Gates{Topology: true, CrossNamespaceVolumeDataSource: alpha, ReleaseLeaderElectionOnExit: alpha}
	for _, name := range slices.Sorted(maps.Keys(c.gates)) {
		switch on := c.gates[name]; name {
		case gateAllAlpha:
		case gateTopology:
			c.Gates.Topology = on
		case gateAttributesClass:
			c.Gates.VolumeAttributesClass = &on
		case gateCrossNamespace:
			c.Gates.CrossNamespaceVolumeDataSource = on
		case gateReleaseLease:
			c.Gates.ReleaseLeaderElectionOnExit = on
		case gateReclaimPolicy:
			c.warn("the feature gate %s is retired and can be dropped: a PV's reclaim policy is always honoured", name)
		default:
			if slices.Contains(libraryGates, name) {
				c.warn("the feature gate %s has no effect on this program and can be dropped", name)
			} else {
				c.fail("--feature-gates names the unknown gate %q: the gates are %s, %s, %s and %s",
					name, gateTopology, gateAttributesClass, gateCrossNamespace, gateReleaseLease)
			}
		}
	}
}
