/* Linux maps the 64 KiB around each page of code that a process touches. With the code that the node's daemon never runs in
   one piece, less of the binary is resident on every node. The patterns match mangled names; a function goes to the first. */
SECTIONS {
  .text.shared : { *(.text.*_ZN4core3ptr* .text.*OUTLINED* .text.*kubelet_agent*on_host*) }
  .text.elsewhere : {
    *(.text.*kubelet_agent* .text.*agent_controller* .text.*agent_fleet* .text.*agent_rollout* .text.*agent_client*fleet*
      .text.*3cel* .text.*cel..* .text.*regex* .text.*aho_corasick* .text.*jsonpath* .text.*pest* .text.*schemars*
      .text.*clap_complete* .text.*clap_mangen* .text.*gimli* .text.*annotate_snippets*
      .text.*serde_saphyr*3ser* .text.*serde_saphyr..ser*)
  }
} INSERT AFTER .text;
