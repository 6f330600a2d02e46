# Cuts cargo-cyclonedx's document down to the crates that one program links. Adds Rust's standard
# library, the C library and the program's own sum. sbom.sh gives the variables.

def ref: "\(.name)@\(.version)";

# The tool's own references hold the directory in which it ran.
def with_stable_ref: .["bom-ref"] = ref;

($edges | split("\n") | map(split(" ")) | group_by(.[0])
  | map({key: .[0][0], value: (map(.[1]) | unique)}) | from_entries) as $links
| def with_all_linked:
    (. + [$links[.[]][]?] | unique) as $more | if $more == . then . else $more | with_all_linked end;

  (.metadata.component | ref) as $program
| ([$program] | with_all_linked - [$program]) as $crates
| (.components | INDEX(ref)) as $described
| ([$c_library, {name: "rust-std", version: $rust, licenses: [{expression: "MIT OR Apache-2.0"}],
     purl: "pkg:generic/rust-std@\($rust)", cpe: "cpe:2.3:a:rust-lang:rust:\($rust):*:*:*:*:*:*:*"}]
   | map(.type = "library")) as $runtime
| .metadata.component |= (with_stable_ref | del(.components) | .hashes = [{alg: "SHA-256", content: $sum}])
| .components = ([($crates[] | $described[.] // error("cargo-cyclonedx does not describe \(.)")), $runtime[]]
    | map(with_stable_ref | .scope = "required"))
| .dependencies = [{ref: $program, dependsOn: ($links[$program] + ($runtime | map(ref)))},
    ($crates[] | {ref: ., dependsOn: ($links[.] // [])})]
