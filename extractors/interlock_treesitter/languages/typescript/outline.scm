(function_declaration name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.function
(generator_function_declaration name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.function
(function_signature name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.function @repeatable
(method_definition name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.method
(method_signature name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.method @repeatable
(abstract_method_signature name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns) @definition.method @repeatable
(variable_declarator name: (identifier) @name value: (arrow_function type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns)) @definition.function
(variable_declarator name: (identifier) @name value: (function_expression type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns)) @definition.function
; The declared type, not the function, decides how this may be called.
(variable_declarator type: (_)) @opaque
(public_field_definition name: (_) @name) @definition.field
(public_field_definition name: (_) @name value: (arrow_function type_parameters: (_)? @generics parameters: (_) @parameters return_type: (_)? @returns)) @definition.method
(public_field_definition "static") @static
(interface_body (property_signature name: (_) @name) @definition.field)
(type_alias_declaration value: (object_type (property_signature name: (_) @name) @definition.field @public))

(abstract_class_declaration name: (_) @name) @definition.class
(interface_declaration name: (_) @name) @definition.interface @repeatable
(type_alias_declaration name: (_) @name) @definition.type
(enum_declaration name: (_) @name) @definition.enum
(enum_body [(property_identifier) @name (enum_assignment name: (_) @name)] @definition.constant @public)
(internal_module name: (_) @name) @definition.module @repeatable
(_ (class_heritage (extends_clause value: (_) @base))) @derived
(interface_declaration (extends_type_clause type: (_) @base)) @derived
(interface_body (_) @public)
(class_body (_ (accessibility_modifier) @_access) @private (#eq? @_access "private"))

(required_parameter pattern: [(identifier) @name (object_pattern) (array_pattern)]) @parameter.plain
(required_parameter value: (_)) @optional
(optional_parameter pattern: [(identifier) @name (object_pattern) (array_pattern)]) @parameter.plain @optional
(required_parameter pattern: (rest_pattern (_) @name)) @parameter.rest
(required_parameter pattern: (this) @name) @parameter.marker
