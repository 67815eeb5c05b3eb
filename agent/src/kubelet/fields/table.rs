//! Every field of KubeletConfiguration v1beta1, for Kubernetes 1.30 to 1.36.
//!
//! `or(default)`: zero means the default. `absent(default)`: zero stands.

use super::Configz::{OnlyWhenSet, Unreliable};
use super::Impact::{Capacity, CpuManager, Drain, MemoryManager, NewPods, Registration};
use super::Protection::{Change, LeaveDefault, Set, Unset};
use super::Rule::{self, Lasts, OneOf, Range};
use super::ValueType::{Bool, Duration, DurationOrNanos, File, Float, Int32, Int64, List, Map, Quantity, Record, Text};
use super::{Field, ValueType, field};

/// Sections whose mere presence turns something on.
pub(crate) const OPTIONAL_SECTIONS: &[&str] = &["tracing", "userNamespaces"];

/// They apply, all together, only when the main file has no `evictionHard`.
pub(crate) const DEFAULT_EVICTION_HARD: &[(&str, &str)] = &[
    ("imagefs.available", "15%"),
    ("imagefs.inodesFree", "5%"),
    ("memory.available", "100Mi"),
    ("nodefs.available", "10%"),
    ("nodefs.inodesFree", "5%"),
];

pub(crate) const EVICTION_SIGNALS: &[&str] = &[
    "memory.available",
    "allocatableMemory.available",
    "pid.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
];

#[rustfmt::skip]
const CIPHERS: &[&str] = &[
    "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", "TLS_ECDHE_ECDSA_WITH_RC4_128_SHA",
    "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_RSA_WITH_RC4_128_SHA", "TLS_RSA_WITH_3DES_EDE_CBC_SHA", "TLS_RSA_WITH_AES_128_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA256", "TLS_RSA_WITH_AES_128_GCM_SHA256", "TLS_RSA_WITH_AES_256_CBC_SHA",
    "TLS_RSA_WITH_AES_256_GCM_SHA384", "TLS_RSA_WITH_RC4_128_SHA",
];

const TEXTS: ValueType = List(&Text);
const TEXT_MAP: ValueType = Map(&Text);
const TAINT: ValueType = Record(&[("key", Text), ("value", Text), ("effect", Text), ("timeAdded", Text)]);
const NUMA_MEMORY: ValueType = Record(&[("numaNode", Int32), ("limits", Map(&Quantity))]);
const PRIORITY_PERIOD: ValueType = Record(&[("priority", Int32), ("shutdownGracePeriodSeconds", Int64)]);
const VMODULE: ValueType = Record(&[("filePattern", Text), ("verbosity", Int32)]);

const NOT_NEGATIVE: Rule = Range(0..=i64::MAX);
const POSITIVE: Rule = Range(1..=i64::MAX);
const PORT_OR_OFF: Rule = Range(0..=65535);
const PERIOD: Rule = Lasts("0s", "");

#[rustfmt::skip]
pub(crate) static FIELDS: &[Field] = &[
    // Serving
    field("enableServer", Bool).absent("true").flag("enable-server")
        .protect(Unset("closes the kubelet's port, and so breaks kubectl logs and exec")),
    field("address", Text).or("0.0.0.0").rule(Rule::Ip).flag("address"),
    field("port", Int32).or("10250").rule(Range(1..=65535)).flag("port"),
    field("readOnlyPort", Int32).rule(PORT_OR_OFF).flag("read-only-port")
        .protect(Set("shows every pod's spec to anyone, without authentication")),
    field("healthzPort", Int32).absent("10248").rule(PORT_OR_OFF).flag("healthz-port"),
    field("healthzBindAddress", Text).or("127.0.0.1").rule(Rule::Ip).flag("healthz-bind-address"),
    field("tlsCertFile", File).flag("tls-cert-file").configz(OnlyWhenSet),
    field("tlsPrivateKeyFile", File).flag("tls-private-key-file").configz(OnlyWhenSet),
    field("tlsCipherSuites", TEXTS).rule(OneOf(CIPHERS)).flag("tls-cipher-suites"),
    field("tlsCurvePreferences", List(&Int32)).rule(Range(1..=65535)).since(36),
    field("tlsMinVersion", Text).flag("tls-min-version")
        .rule(OneOf(&["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"])),
    field("rotateCertificates", Bool).flag("rotate-certificates")
        .protect(Unset("cuts the node off when its client certificate expires")),
    field("serverTLSBootstrap", Bool).flag("rotate-server-certificates").gate("RotateKubeletServerCertificate"),
    field("authentication.x509.clientCAFile", File).flag("client-ca-file")
        .protect(Change("decides whose certificates the kubelet accepts")),
    field("authentication.webhook.enabled", Bool).absent("true").flag("authentication-token-webhook")
        .protect(Unset("stops the kubelet from checking bearer tokens")),
    field("authentication.webhook.cacheTTL", Duration).or("2m").flag("authentication-token-webhook-cache-ttl"),
    field("authentication.anonymous.enabled", Bool).absent("false").flag("anonymous-auth")
        .protect(Set("lets in requests without credentials")),
    field("authorization.mode", Text).or("Webhook").rule(OneOf(&["Webhook", "AlwaysAllow"])).flag("authorization-mode")
        .protect(LeaveDefault("lets every client run commands in any pod")),
    field("authorization.webhook.cacheAuthorizedTTL", Duration).or("5m")
        .flag("authorization-webhook-cache-authorized-ttl"),
    field("authorization.webhook.cacheUnauthorizedTTL", Duration).or("30s")
        .flag("authorization-webhook-cache-unauthorized-ttl"),
    field("enableDebuggingHandlers", Bool).absent("true").flag("enable-debugging-handlers")
        .protect(Unset("breaks kubectl logs and exec")),
    field("enableContentionProfiling", Bool).flag("contention-profiling"),
    field("enableProfilingHandler", Bool).absent("true"),
    field("enableDebugFlagsHandler", Bool).absent("true"),
    field("enableSystemLogHandler", Bool).absent("true"),
    field("enableSystemLogQuery", Bool).absent("false").gate("NodeLogQuery"),
    field("streamingConnectionIdleTimeout", Duration).or("4h").flag("streaming-connection-idle-timeout"),

    // Where pods come from
    field("staticPodPath", File).flag("pod-manifest-path").protect(Change("decides which static pods run, as root")),
    field("staticPodURL", Text).flag("manifest-url").protect(Change("lets that address run any pod, as root")),
    field("staticPodURLHeader", Map(&TEXTS)).flag("manifest-url-header").configz(Unreliable),
    field("syncFrequency", Duration).or("1m").rule(PERIOD).flag("sync-frequency"),
    field("fileCheckFrequency", Duration).or("20s").rule(PERIOD).flag("file-check-frequency"),
    field("httpCheckFrequency", Duration).or("20s").rule(PERIOD).flag("http-check-frequency"),
    field("runOnce", Bool).flag("runonce"),

    // The API server
    field("contentType", Text).or("application/vnd.kubernetes.protobuf").flag("kube-api-content-type")
        .rule(OneOf(&["application/vnd.kubernetes.protobuf", "application/json", "application/cbor"])),
    field("kubeAPIQPS", Int32).absent("50").rule(NOT_NEGATIVE).flag("kube-api-qps"),
    field("kubeAPIBurst", Int32).or("100").rule(NOT_NEGATIVE).flag("kube-api-burst"),
    field("eventRecordQPS", Int32).absent("50").rule(NOT_NEGATIVE).flag("event-qps"),
    field("eventBurst", Int32).or("100").rule(NOT_NEGATIVE).flag("event-burst"),
    field("nodeStatusUpdateFrequency", Duration).or("10s").rule(PERIOD).flag("node-status-update-frequency"),
    field("nodeStatusReportFrequency", Duration).or("5m").rule(PERIOD),
    field("nodeLeaseDurationSeconds", Int32).or("40").rule(POSITIVE),
    field("nodeStatusMaxImages", Int32).absent("50").rule(Range(-1..=i64::MAX)).flag("node-status-max-images"),
    field("configMapAndSecretChangeDetectionStrategy", Text).or("Watch").rule(OneOf(&["Watch", "Cache", "Get"])),
    field("registerNode", Bool).absent("true").flag("register-node"),
    field("registerWithTaints", List(&TAINT)).rule(Rule::Taints).flag("register-with-taints").impact(Registration),
    field("providerID", Text).flag("provider-id").impact(Registration)
        .protect(Change("ties the Node to another machine")),

    // The container runtime and images
    field("containerRuntimeEndpoint", Text).or("unix:///run/containerd/containerd.sock").rule(Rule::Endpoint)
        .flag("container-runtime-endpoint").protect(Change("hands every pod to another runtime")),
    field("imageServiceEndpoint", Text).rule(Rule::Endpoint).flag("image-service-endpoint")
        .protect(Change("hands images and pull secrets to another service")),
    field("runtimeRequestTimeout", Duration).or("2m").rule(PERIOD).flag("runtime-request-timeout"),
    field("registryPullQPS", Int32).absent("5").rule(NOT_NEGATIVE).flag("registry-qps"),
    field("registryBurst", Int32).or("10").rule(NOT_NEGATIVE).flag("registry-burst"),
    field("serializeImagePulls", Bool).absent("true").flag("serialize-image-pulls"),
    field("maxParallelImagePulls", Int32).absent("").rule(POSITIVE),
    field("imagePullCredentialsVerificationPolicy", Text).since(33).gate("KubeletEnsureSecretPulledImages")
        .rule(OneOf(&["NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify"]))
        .configz(OnlyWhenSet),
    field("preloadedImagesVerificationAllowlist", TEXTS).rule(Rule::ImagePatterns).since(33)
        .gate("KubeletEnsureSecretPulledImages"),
    field("imageMinimumGCAge", Duration).or("2m").flag("minimum-image-ttl-duration"),
    field("imageMaximumGCAge", Duration).rule(PERIOD).gate("ImageMaximumGCAge"),
    field("imageGCHighThresholdPercent", Int32).absent("85").rule(Range(0..=100)).flag("image-gc-high-threshold"),
    field("imageGCLowThresholdPercent", Int32).absent("80").rule(Range(0..=100)).flag("image-gc-low-threshold"),
    field("crashLoopBackOff.maxContainerRestartPeriod", Duration).absent("").rule(Lasts("1s", "5m")).since(32)
        .gate("KubeletCrashLoopBackOffMax").configz(OnlyWhenSet),

    // Pods
    field("maxPods", Int32).or("110").rule(NOT_NEGATIVE).flag("max-pods").impact(Capacity),
    field("podsPerCore", Int32).rule(NOT_NEGATIVE).flag("pods-per-core").impact(Capacity),
    field("podPidsLimit", Int64).absent("-1").flag("pod-max-pids").impact(NewPods),
    field("podCIDR", Text).flag("pod-cidr"),
    field("clusterDomain", Text).flag("cluster-domain").impact(NewPods),
    field("clusterDNS", TEXTS).rule(Rule::Ip).flag("cluster-dns").impact(NewPods)
        .protect(Unset("leaves new pods without cluster DNS")),
    field("resolvConf", File).absent("/etc/resolv.conf").flag("resolv-conf").impact(NewPods),
    field("hairpinMode", Text).or("promiscuous-bridge").flag("hairpin-mode")
        .rule(OneOf(&["promiscuous-bridge", "hairpin-veth", "none"])),
    field("allowedUnsafeSysctls", TEXTS).rule(Rule::Sysctls).flag("allowed-unsafe-sysctls"),
    field("seccompDefault", Bool).absent("false").flag("seccomp-default").impact(NewPods),
    field("singleProcessOOMKill", Bool).absent("").since(32).impact(NewPods).configz(OnlyWhenSet),
    field("userNamespaces.idsPerPod", Int64).absent("").rule(Rule::IdsPerPod).since(33).impact(Drain)
        .configz(OnlyWhenSet),
    field("shutdownGracePeriod", Duration).rule(Rule::ZeroOrSeconds).gate("GracefulNodeShutdown"),
    field("shutdownGracePeriodCriticalPods", Duration).rule(Rule::ZeroOrSeconds).gate("GracefulNodeShutdown"),
    field("shutdownGracePeriodByPodPriority", List(&PRIORITY_PERIOD)).gate("GracefulNodeShutdownBasedOnPodPriority"),

    // Cgroups and reservations
    field("cgroupDriver", Text).or("cgroupfs").rule(OneOf(&["systemd", "cgroupfs"])).flag("cgroup-driver").impact(Drain)
        .protect(Change("stops every pod unless the runtime changes with it")).configz(Unreliable),
    field("cgroupRoot", Text).flag("cgroup-root").impact(Drain),
    field("cgroupsPerQOS", Bool).absent("true").flag("cgroups-per-qos").impact(Drain),
    field("kubeletCgroups", Text).flag("kubelet-cgroups"),
    field("systemCgroups", Text).flag("system-cgroups"),
    field("systemReserved", TEXT_MAP).rule(Rule::Reservations).flag("system-reserved").impact(Capacity),
    field("kubeReserved", TEXT_MAP).rule(Rule::Reservations).flag("kube-reserved").impact(Capacity),
    field("systemReservedCgroup", Text).flag("system-reserved-cgroup"),
    field("kubeReservedCgroup", Text).flag("kube-reserved-cgroup"),
    field("enforceNodeAllocatable", TEXTS).absent("pods").flag("enforce-node-allocatable").rule(OneOf(&[
        "pods", "system-reserved", "kube-reserved", "system-reserved-compressible", "kube-reserved-compressible", "none",
    ])),
    field("qosReserved", TEXT_MAP).rule(Rule::QosShares).flag("qos-reserved"),
    field("cpuCFSQuota", Bool).absent("true").flag("cpu-cfs-quota").impact(NewPods),
    field("cpuCFSQuotaPeriod", Duration).absent("100ms").rule(Lasts("1ms", "1s")).flag("cpu-cfs-quota-period")
        .gate("CustomCPUCFSQuotaPeriod").impact(NewPods),
    field("memoryThrottlingFactor", Float).absent("0.9").rule(Rule::Fraction).configz(OnlyWhenSet),
    field("memoryReservationPolicy", Text).or("None").rule(OneOf(&["None", "TieredReservation"])).since(36)
        .gate("MemoryQoS"),
    field("memorySwap.swapBehavior", Text).rule(OneOf(&["NoSwap", "LimitedSwap"])).gate("NodeSwap").impact(NewPods),
    field("localStorageCapacityIsolation", Bool).absent("true").flag("local-storage-capacity-isolation"),

    // Resource managers
    field("cpuManagerPolicy", Text).or("none").rule(OneOf(&["none", "static"])).flag("cpu-manager-policy")
        .impact(CpuManager),
    field("cpuManagerPolicyOptions", TEXT_MAP).flag("cpu-manager-policy-options").impact(CpuManager),
    field("cpuManagerReconcilePeriod", Duration).or("10s").rule(PERIOD).flag("cpu-manager-reconcile-period"),
    field("reservedSystemCPUs", Text).rule(Rule::CpuList).flag("reserved-cpus").impact(CpuManager),
    field("memoryManagerPolicy", Text).or("None").rule(OneOf(&["None", "Static"])).flag("memory-manager-policy")
        .impact(MemoryManager),
    field("reservedMemory", List(&NUMA_MEMORY)).rule(Rule::NumaMemory).flag("reserved-memory").impact(MemoryManager),
    field("topologyManagerPolicy", Text).or("none").flag("topology-manager-policy").impact(Drain)
        .rule(OneOf(&["none", "best-effort", "restricted", "single-numa-node"])),
    field("topologyManagerScope", Text).or("container").rule(OneOf(&["container", "pod"])).flag("topology-manager-scope")
        .impact(Drain),
    field("topologyManagerPolicyOptions", TEXT_MAP).flag("topology-manager-policy-options").impact(Drain),

    // Eviction
    field("evictionHard", TEXT_MAP).rule(Rule::Thresholds).flag("eviction-hard").impact(Capacity),
    field("evictionSoft", TEXT_MAP).rule(Rule::Thresholds).flag("eviction-soft"),
    field("evictionSoftGracePeriod", TEXT_MAP).rule(Rule::GracePeriods).flag("eviction-soft-grace-period"),
    field("evictionMinimumReclaim", TEXT_MAP).rule(Rule::Reclaims).flag("eviction-minimum-reclaim"),
    field("evictionPressureTransitionPeriod", Duration).or("5m").flag("eviction-pressure-transition-period"),
    field("evictionMaxPodGracePeriod", Int32).flag("eviction-max-pod-grace-period"),
    field("mergeDefaultEvictionSettings", Bool).absent("false").since(33),
    field("kernelMemcgNotification", Bool).flag("kernel-memcg-notification"),

    // Volumes
    field("volumePluginDir", File).or("/usr/libexec/kubernetes/kubelet-plugins/volume/exec/").flag("volume-plugin-dir")
        .protect(Change("runs the programs in that folder, as root")),
    field("volumeStatsAggPeriod", Duration).or("1m").flag("volume-stats-agg-period"),
    field("enableControllerAttachDetach", Bool).absent("true").flag("enable-controller-attach-detach"),

    // The host
    field("oomScoreAdj", Int32).absent("-999").rule(Range(-1000..=1000)).flag("oom-score-adj"),
    field("maxOpenFiles", Int64).or("1000000").rule(NOT_NEGATIVE).flag("max-open-files"),
    field("protectKernelDefaults", Bool).flag("protect-kernel-defaults"),
    field("failSwapOn", Bool).absent("true").flag("fail-swap-on"),
    // False until 1.34, true from 1.35.
    field("failCgroupV1", Bool).absent("").since(31).flag("fail-cgroupv1").configz(OnlyWhenSet),
    field("makeIPTablesUtilChains", Bool).absent("true").flag("make-iptables-util-chains"),
    field("iptablesMasqueradeBit", Int32).absent("14").rule(Range(0..=31)),
    field("iptablesDropBit", Int32).absent("15").rule(Range(0..=31)),
    field("featureGates", Map(&Bool)).flag("feature-gates"),

    // Logs, metrics and traces
    field("podLogsDir", File).or("/var/log/pods").rule(Rule::CleanPath).impact(NewPods),
    field("containerLogMaxSize", Text).or("10Mi").rule(Rule::Size).flag("container-log-max-size"),
    field("containerLogMaxFiles", Int32).absent("5").rule(Range(2..=i64::MAX)).flag("container-log-max-files"),
    field("containerLogMaxWorkers", Int32).absent("1").rule(POSITIVE),
    field("containerLogMonitorInterval", Duration).absent("10s").rule(Lasts("3s", "")),
    field("logging.format", Text).or("text").rule(OneOf(&["text", "json"])).flag("logging-format")
        .gate("LoggingBetaOptions"),
    field("logging.flushFrequency", DurationOrNanos).or("5s").rule(PERIOD).flag("log-flush-frequency"),
    field("logging.verbosity", Int32).or("0").rule(NOT_NEGATIVE).flag("v"),
    field("logging.vmodule", List(&VMODULE)).rule(Rule::Vmodule).flag("vmodule"),
    field("logging.options.text.splitStream", Bool).flag("log-text-split-stream").configz(Unreliable),
    field("logging.options.text.infoBufferSize", Quantity).or("0").flag("log-text-info-buffer-size")
        .gate("LoggingAlphaOptions"),
    field("logging.options.json.splitStream", Bool).flag("log-json-split-stream").configz(Unreliable),
    field("logging.options.json.infoBufferSize", Quantity).or("0").flag("log-json-info-buffer-size")
        .gate("LoggingAlphaOptions"),
    field("showHiddenMetricsForVersion", Text),
    field("tracing.endpoint", Text).absent("").rule(Rule::TracingEndpoint).gate("KubeletTracing").configz(OnlyWhenSet),
    field("tracing.samplingRatePerMillion", Int32).absent("").rule(Range(0..=1_000_000)).gate("KubeletTracing"),
];
