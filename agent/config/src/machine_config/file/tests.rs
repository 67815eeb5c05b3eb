use super::*;
use crate::field;
use crate::kubelet::problem::ProblemCode;

const CLEAN: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 50\n";
const KUBELET_CONFIG: &str = "apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\nspec:\n";

fn written(file: &str) -> String {
    String::from_utf8(read(file.as_bytes(), false).unwrap().complete.unwrap().bytes().to_vec()).unwrap()
}

#[test]
fn a_file_that_the_kubelet_reads_alike_stays_byte_for_byte() {
    let json = "{\n\t\"kind\": \"KubeletConfiguration\"\n}".to_owned();
    for file in [CLEAN.to_owned(), format!("# why\n---\n{CLEAN}---\n"), json] {
        assert_eq!(written(&file), file);
    }
}

#[test]
fn one_document_of_several_keeps_its_comments() {
    let config = format!("# é\n{CLEAN}# the end\n");
    assert_eq!(written(&format!("kind: InitConfiguration # é\n---\n{config}---\nkind: Other\n")), config);
    assert_eq!(written(&format!("---\n---\n{CLEAN}")), CLEAN);
}

#[test]
fn merge_makes_an_overlay_and_a_kubelet_config_always_is_one() {
    let expected = as_overlay(CLEAN.into());
    assert_eq!(read(CLEAN.as_bytes(), true).unwrap(), expected);
    let file = format!("{KUBELET_CONFIG}  kubeletConfig: {{maxPods: 50}}\n");
    assert_eq!(read(file.as_bytes(), false).unwrap(), expected);
}

#[test]
fn problems_move_to_the_lines_of_the_users_file() {
    let files = [
        (format!("{KUBELET_CONFIG}  kubeletConfig:\n\n    maxPods: 50\n"), 6),
        (format!("kind: Other\n---\n{CLEAN}"), 5),
        ("{\"kubeletconfig\": {\"maxPods\": 50}}".to_owned(), 1),
        (CLEAN.to_owned(), 3),
    ];
    for (file, line) in files {
        let mut problems = [Problem::error(ProblemCode::InvalidValue, "bad").on(field!("maxPods")).at(Some(3))];
        read_named(Path::new(""), file.as_bytes(), false).unwrap().locate(&mut problems);
        assert_eq!(problems[0].line, Some(line), "{file}");
    }
}

#[test]
fn faults_of_the_wrapping_object_have_their_line() {
    let refusal = |spec| read(format!("{KUBELET_CONFIG}{spec}").as_bytes(), false).unwrap_err().to_string();
    assert!(refusal("  logLevel: 99\n").starts_with("spec.logLevel (line 4): "));
    assert!(refusal("  kubeletConfig:\n    a: 1\n    a: 2\n").starts_with("spec.kubeletConfig.a (line 6): duplicate"));
}

#[test]
fn fields_at_the_wrong_indentation_are_refused_and_not_left_out() {
    let machine_config = KUBELET_CONFIG.replace("KubeletConfig", "MachineConfig");
    let node_config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: {}\n";
    let selector = format!("{KUBELET_CONFIG}  machineConfigPoolSelector:\n    matchLabels:\n      a: b\n");
    for (file, field) in [
        (format!("{KUBELET_CONFIG}  logLevel: 2\nkubeletConfig:\n  maxPods: 5"), "kubeletConfig"),
        (format!("{KUBELET_CONFIG}  kubeletConfig:\nmaxPods: 5"), "maxPods"),
        (format!("{selector}    kubeletConfig: {{maxPods: 5}}"), "spec.machineConfigPoolSelector"),
        (format!("{selector}      kubeletConfig: {{maxPods: 5}}"), "spec.machineConfigPoolSelector"),
        (format!("{machine_config}  fips: false\nconfig: {{}}"), "config"),
        (format!("{KUBELET_CONFIG}  logLevel: 2\nmetadata:\n  kubeletConfig: {{}}"), "metadata.kubeletConfig"),
        ("kubeletconfig:\n  port: 10250\nmaxPods: 5".to_owned(), "maxPods"),
        ("kind: ConfigMap\ndata:\n  kubelet: 'kind: KubeletConfiguration'\n  maxPods: 5".to_owned(), "data.maxPods"),
        (format!("{node_config}maxPods: 5"), "maxPods"),
        (format!("{node_config}  maxPods: 5"), "spec.maxPods"),
        (format!("{node_config}    maxPods: 5"), "spec.kubelet.maxPods"),
    ] {
        assert_eq!(read(file.as_bytes(), false).map_err(|problem| problem.field), Err(field.to_owned()), "{file}");
    }
    for file in [format!("{node_config}  featureGates: {{}}"), format!("{selector}status: {{}}\n$patch: replace")] {
        assert_eq!(read(file.as_bytes(), false).err(), None);
    }
}

#[test]
fn bare_fields_are_an_overlay_but_no_complete_file() {
    assert_eq!(read(b"maxPods: 5\n", true), Ok(as_overlay("maxPods: 5\n".into())));
    assert_eq!(read(b"maxPods: 5\n", false).unwrap_err().field, "kind");
    assert_eq!(read(b"replicas: 5\n", true).unwrap_err().field, "kind");
}
