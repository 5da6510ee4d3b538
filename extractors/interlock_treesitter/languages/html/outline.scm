((element (_ (attribute (attribute_name) @_id [(attribute_value) (quoted_attribute_value)] @name))) @definition.element @repeatable
  (#eq? @_id "id"))
