/* Code that a node's daemon all but never runs, in a segment of its own. The kernel maps the neighbours of each page that
   is touched, up to 2 MiB of them, but never past the end of a segment. A pattern that stops matching costs only memory.
   The patterns avoid drop code and small trait methods, which the compiler shares with code that does run. */
SECTIONS {
  .text.unused_on_nodes : {
    /* The controller, and the commands for a workstation. */
    *(.text._ZN13kubelet_agent10controller* .text._ZN13kubelet_agent6render* .text._ZN13kubelet_agent7rollout*)
    *(.text._ZN13kubelet_agent7cluster5fleet* .text._ZN13kubelet_agent3cli5nodes* .text._ZN13kubelet_agent3cli9manifests*)
    *(.text._ZN13kubelet_agent8contract3crd* .text._ZN8schemars* .text._ZN11clap_mangen* .text._ZN13clap_complete*)
    /* kube needs these for a kubeconfig that is broken, or has the old gcp auth provider. */
    *(.text._ZN17annotate_snippets* .text._ZN13jsonpath_rust* .text._ZN14regex_automata* .text._ZN12regex_syntax*)
    *(.text._ZN12aho_corasick* .text.*JSPathParser*5parse* .text.*aho_corasick..packed*4find* .text.*regex_automata..meta*search*)
    /* The standard library's backtraces. */
    *(.text._R*NvM*12backtrace_rs9symbolize5gimli*)
  }
} INSERT BEFORE .rodata;
