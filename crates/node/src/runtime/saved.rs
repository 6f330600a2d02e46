//! One file of libcni's cache: the config, arguments and result of an ADD.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cni::AttachmentId;
use crate::text;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    pub container_id: String,
    pub if_name: String,
    network_name: String,
    /// From libcni 1.2.
    netns: Option<String>,
    /// The whole list of plugins, in base64.
    config: String,
    cni_args: Option<Vec<[String; 2]>>,
    #[serde(default)]
    capability_args: Value,
    #[serde(default)]
    result: Value,
}

impl Saved {
    /// Only a power cut tears such a file, and the rules that it stood for are then gone too.
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn cni_args(&self) -> String {
        let pairs = self.cni_args.iter().flatten().map(|pair| pair.join("="));
        Vec::from_iter(pairs).join(";")
    }

    /// Names and ids have hyphens too, so the file's name does not settle whose it is.
    pub fn is_of(&self, network: &str, owner: &AttachmentId) -> bool {
        let is_its_interface = |ifname: &String| *ifname == self.if_name;
        (self.network_name == network && self.container_id == owner.container)
            && owner.ifname.as_ref().is_none_or(is_its_interface)
    }

    /// Before libcni 1.2, only the result names it.
    pub fn netns(&self) -> Option<&str> {
        let interfaces = self.result["interfaces"].as_array().into_iter().flatten();
        let sandboxes = interfaces.filter_map(|interface| interface["sandbox"].as_str());
        let mut paths = self.netns.as_deref().into_iter().chain(sandboxes);
        paths.find(|path| path.starts_with('/'))
    }

    /// It is the one reference plugin whose DEL goes by the result's addresses.
    pub fn has_firewall(&self) -> bool {
        let list = self.list();
        let mut plugins = list["plugins"].as_array().into_iter().flatten();
        plugins.any(|plugin| plugin["type"] == "firewall")
    }

    fn list(&self) -> Value {
        let list = BASE64_STANDARD.decode(&self.config).unwrap_or_default();
        serde_json::from_str(&text::decode(list)).unwrap_or_default()
    }

    /// The config that libcni would give to each `portmap` in the list that has ports to remove.
    pub fn portmap_configs(&self) -> Vec<Value> {
        let list = self.list();
        let plugins = list["plugins"].as_array().into_iter().flatten();
        let mappings = &self.capability_args["portMappings"];
        let complete = |plugin: &Value| {
            let mut config = plugin.clone();
            if plugin["capabilities"]["portMappings"] == true && !mappings.is_null() {
                config["runtimeConfig"] = json!({"portMappings": mappings});
            }
            // The runtime may have settled on another version than the list's first.
            let mut versions = [&self.result, &list]
                .into_iter()
                .map(|it| &it["cniVersion"]);
            config["cniVersion"] = versions.find(|it| it.is_string()).cloned().into();
            config["name"] = self.network_name.clone().into();
            config["prevResult"] = self.result.clone();
            config
        };
        let has_ports = |config: &Value| !config["runtimeConfig"]["portMappings"][0].is_null();
        let portmaps = plugins.filter(|plugin| plugin["type"] == "portmap");
        portmaps.map(complete).filter(has_ports).collect()
    }
}
