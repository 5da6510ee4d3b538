(namespace_definition name: (_) @package)
(class_declaration name: (_) @name) @definition.class
(interface_declaration name: (_) @name) @definition.interface
(trait_declaration name: (_) @name) @definition.trait
(enum_declaration name: (_) @name) @definition.enum
(enum_case name: (_) @name) @definition.constant
(const_declaration (const_element . (name) @name)) @definition.constant
(property_declaration (property_element name: (variable_name (name) @name))) @definition.field
(function_definition name: (_) @name parameters: (_) @parameters return_type: (_)? @returns) @definition.function
(method_declaration name: (_) @name parameters: (_) @parameters return_type: (_)? @returns) @definition.method
(_ [(base_clause (_) @base) (class_interface_clause (_) @base)]) @derived
(_ body: (_ (use_declaration [(name) (qualified_name)] @base))) @derived

(_ (visibility_modifier "private")) @private

[(simple_parameter name: (_ (name) @name)) (property_promotion_parameter name: (_) @name)] @parameter.plain
(_ default_value: (_)) @optional
(variadic_parameter name: (_ (name) @name)) @parameter.rest

(namespace_use_declaration (namespace_use_clause . [(name) (qualified_name)] @name @path alias: (_)? @alias)) @import
(namespace_use_declaration (namespace_use_clause type: _ . [(name) (qualified_name)] @name @path alias: (_)? @alias)) @import
(namespace_use_declaration
  (namespace_name) @module
  body: (_ (namespace_use_clause . [(name) (qualified_name)] @name @path alias: (_)? @alias))) @import
