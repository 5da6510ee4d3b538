(_ attribute: (jsx_attribute . (property_identifier) @unique.attribute)) @within
