use base64::{Engine, engine::general_purpose::STANDARD};
use forge_harness_core::Attachment;

use crate::Result;

/// An attachment, in one of the three forms that models read.
pub(super) enum AttachmentPart {
    Image { base64: String },
    Pdf { base64: String },
    Text(String),
}

impl AttachmentPart {
    pub fn new(attachment: &Attachment) -> Result<Self> {
        let (name, bytes) = (attachment.name(), attachment.bytes());
        match (attachment.media_type(), str::from_utf8(bytes)) {
            (image, _) if image.starts_with("image/") => {
                Ok(Self::Image { base64: STANDARD.encode(bytes) })
            }
            ("application/pdf", _) => Ok(Self::Pdf { base64: STANDARD.encode(bytes) }),
            (_, Ok(text)) => {
                // git changes line endings between platforms, which must not change the request.
                let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                Ok(Self::Text(format!("File {name}:\n{text}")))
            }
            (other, Err(_)) => Err(format!(
                "can't send {name} ({other}): a model reads images, PDFs and UTF-8 text"
            )
            .into()),
        }
    }
}
