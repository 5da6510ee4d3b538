(file_scoped_namespace_declaration name: (_) @package)
(namespace_declaration name: (_) @name) @definition.namespace
(class_declaration name: (_) @name (type_parameter_list)? @generics) @definition.class
(record_declaration name: (_) @name (type_parameter_list)? @generics) @definition.class
(struct_declaration name: (_) @name (type_parameter_list)? @generics) @definition.struct
(interface_declaration name: (_) @name (type_parameter_list)? @generics) @definition.interface
(enum_declaration name: (_) @name) @definition.enum
(enum_member_declaration name: (_) @name) @definition.constant @public
(delegate_declaration name: (_) @name (type_parameter_list)? @generics) @definition.type
(method_declaration returns: (_) @returns name: (_) @name type_parameters: (_)? @generics parameters: (_) @parameters) @definition.method
(local_function_statement type: (_) @returns name: (_) @name parameters: (_) @parameters) @definition.function
(constructor_declaration name: (_) @name parameters: (_) @parameters) @definition.constructor
(property_declaration name: (_) @name) @definition.property
(event_declaration name: (_) @name) @definition.field
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @definition.field
(event_field_declaration (variable_declaration (variable_declarator name: (_) @name))) @definition.field
(record_declaration (parameter_list (parameter name: (_) @name) @definition.property @public))
(_ (base_list (_) @base)) @derived

(_ (modifier) @_access (#any-of? @_access "public" "protected")) @public
(constructor_declaration (modifier) @_modifier (#eq? @_modifier "static")) @static
(_ (explicit_interface_specifier)) @repeatable
(interface_declaration body: (declaration_list (_) @public))

(parameter name: (_) @name) @parameter.plain
(parameter "=") @optional
(parameter_list type: (_) @type name: (_) @name @parameter.rest)
; An extension method is called both with and without its first argument.
(method_declaration parameters: (parameter_list . (parameter (modifier) @_modifier)) (#eq? @_modifier "this")) @opaque

(using_directive !name [(identifier) (qualified_name)] @module @all) @import
(using_directive name: (_) @alias [(qualified_name) (generic_name)] @module) @import
