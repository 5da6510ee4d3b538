((attribute (attribute_name) @_id [(attribute_value) (quoted_attribute_value)] @unique.id)
  (#eq? @_id "id") (#not-match? @unique.id "__"))
