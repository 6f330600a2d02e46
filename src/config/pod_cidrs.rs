//! The `podCIDRFile`: a plain list, flannel's `subnet.env` or a Node as JSON.

use ipnet::IpNet;

/// What a `podCIDRFile` says.
#[derive(Debug, Default, PartialEq)]
pub struct PodCidrFile {
    /// In the file's order, with host bits cleared.
    pub cidrs: Vec<IpNet>,
    /// The text after each `#`. It explains a file without CIDRs.
    pub comments: Vec<String>,
}

impl PodCidrFile {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut file = Self::default();
        for line in text.lines() {
            let (list, comment) = line.split_once('#').unwrap_or((line, ""));
            if !comment.trim().is_empty() {
                file.comments.push(comment.trim().to_owned());
            }
            for word in list.split([',', ' ', '\t']).filter(|word| !word.is_empty()) {
                let cidr: IpNet = word
                    .parse()
                    .map_err(|_| format!("{word:?} is not a CIDR"))?;
                file.cidrs.push(cidr.trunc());
            }
        }
        Ok(file)
    }
}
