//! Keeps the schemas of the chart's CRDs the same as the types.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};

pub fn assert_chart_has<T: JsonSchema>(file_name: &str) {
    // The API server knows neither Rust's integers, nor a list's default that would be empty.
    let for_kubernetes = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("type") == Some(&"integer".into()) {
            schema.remove("format");
        }
        for key in ["default", "title", "$schema"] {
            schema.remove(key);
        }
    });
    let settings = SchemaSettings::openapi3().with_transform(for_kubernetes);
    let settings = settings.with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>();
    let text = format!("{:#}\n", schema.as_value());

    let own_dir = env!("CARGO_MANIFEST_DIR");
    let path = format!("{own_dir}/../../conf/helm/podlease/schemas/{file_name}");
    if std::env::var_os("WRITE_SCHEMAS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == text,
        "run this test with WRITE_SCHEMAS=1, and then scripts/render-manifests.sh"
    );
}
