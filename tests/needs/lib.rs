//! Marks the tests that this machine cannot run as ignored.
//!
//! Rust's test harness cannot ignore a test once it has started, so the machine is probed while
//! the suite is compiled. scripts/test.sh has it compiled afresh for each run.

mod machine;

use proc_macro::{TokenStream, TokenTree};

/// Says what a test needs, as in `needs!(Node, Tool("ping"))`, and fails it if any of that is missing.
///
/// | Need | Meaning |
/// |---|---|
/// | `Node` | Root, the right to make namespaces, and the tools that a private node runs |
/// | `ApiServer` | The same, and what scripts/api-server.sh runs |
/// | `HostLocal` | The real host-local |
/// | `Fuse` | The device `/dev/fuse` |
/// | `Peer("bridge")` | One of the reference CNI plugins |
/// | `Tool("strace")` | A program on `PATH` |
#[proc_macro]
pub fn needs(list: TokenStream) -> TokenStream {
    let check = match lacking(list) {
        Some(reason) => format!("assert!(::std::hint::black_box(false), {reason:?});"),
        None => String::new(),
    };
    // Cargo compiles a crate again when a variable that it reads has changed.
    let variables = r#"option_env!("CI"), option_env!("PATH"), option_env!("PODLEASE_PEERS")"#;
    let code = format!("{{ let _ = [{variables}]; {check} }}");
    code.parse().unwrap()
}

/// The standard `#[test]`, and `#[ignore]` if a `needs!` in the test's own body would fail it.
/// Under `CI=true` the test is left to fail.
#[proc_macro_attribute]
pub fn test(_arguments: TokenStream, function: TokenStream) -> TokenStream {
    let mut attributes = String::from("#[::core::prelude::v1::test]");
    let is_ci = std::env::var("CI").as_deref() == Ok("true");
    if !is_ci && let Some(reason) = first_lacking(&function) {
        // The test may have an `#[ignore]` of its own.
        attributes += &format!("#[allow(unused_attributes)] #[ignore = {reason:?}]");
    }
    let mut code: TokenStream = attributes.parse().unwrap();
    code.extend(function);
    code
}

fn first_lacking(function: &TokenStream) -> Option<String> {
    let Some(TokenTree::Group(body)) = function.clone().into_iter().last() else {
        return None;
    };
    let tokens = Vec::from_iter(body.stream());
    tokens.windows(3).find_map(|call| match call {
        [
            TokenTree::Ident(name),
            TokenTree::Punct(bang),
            TokenTree::Group(list),
        ] if name.to_string() == "needs" && *bang == '!' => lacking(list.stream()),
        _ => None,
    })
}

/// Names the first need in the list that the machine does not meet.
fn lacking(list: TokenStream) -> Option<String> {
    let list = list.to_string().replace(char::is_whitespace, "");
    let missing =
        list.split_terminator(',')
            .find_map(|need| match *Vec::from_iter(need.split('"')) {
                ["Node"] => machine::lacking_for_node(),
                ["ApiServer"] => machine::lacking_for_api_server(),
                ["HostLocal"] => machine::lacking_peer("host-local"),
                ["Fuse"] => machine::lacking_fuse(),
                ["Peer(", name, ")"] => machine::lacking_peer(name),
                ["Tool(", name, ")"] => machine::lacking_tool(name),
                _ => panic!("unknown need {need}"),
            });
    missing.map(|what| format!("needs {what}"))
}
