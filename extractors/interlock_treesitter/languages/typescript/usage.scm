(type_identifier) @reference
(nested_type_identifier module: (_) @receiver name: (_) @member)
[(function_signature) (method_signature) (abstract_method_signature) (function_type) (type_alias_declaration) (interface_declaration)] @function
(type_parameter name: (_) @local)
(required_parameter pattern: (identifier) @local)
(optional_parameter pattern: (identifier) @local)
(required_parameter pattern: (identifier) @local type: (type_annotation (type_identifier) @type))
; `constructor(private size: number)` declares a field.
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @member @binds)
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @member @binds)
(object_type (property_signature name: (_) @unique.key)) @within
