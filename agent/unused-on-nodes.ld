/* Code that a node's daemon all but never runs, in a segment of its own. The kernel maps the neighbours of each page that
   is touched, up to 2 MiB of them, but never past the end of a segment. A pattern that stops matching costs only memory. */
SECTIONS {
  .text.unused_on_nodes : {
    /* The controller and the CRDs. */
    *(.text.*13kubelet_agent10controller* .text.*13kubelet_agent6render* .text.*13kubelet_agent7rollout* .text.*8schemars*)
    *(.text.*13kubelet_agent7cluster5fleet* .text.*13kubelet_agent3cli5nodes* .text.*13kubelet_agent3cli9manifests*)
    *(.text.*13kubelet_agent8contract3crd10definition*)
    /* The standard library's backtraces. */
    *(.text.*5gimli* .text.*9addr2line* .text.*14rustc_demangle*)
    /* Man pages and completions. */
    *(.text.*11clap_mangen* .text.*13clap_complete*)
    /* kube needs these for a kubeconfig that is broken, or has the old gcp auth provider. */
    *(.text.*17annotate_snippets* .text.*jsonpath_rust* .text.*regex_automata* .text.*regex_syntax* .text.*aho_corasick*)
  }
} INSERT BEFORE .rodata;
