(class_definition name: (_) @name) @definition.class
(mixin_declaration (identifier) @name) @definition.trait
(extension_declaration name: (_) @name) @definition.class
(enum_declaration name: (_) @name) @definition.enum
(enum_constant name: (_) @name) @definition.constant
(type_alias "typedef" . (type_identifier) @name . ["=" (type_parameters)]) @definition.type
(program (_ [(static_final_declaration . (identifier) @name) (initialized_identifier . (identifier) @name)]) @definition.variable)
(declaration (_ [(static_final_declaration . (identifier) @name) (initialized_identifier . (identifier) @name)])) @definition.field

(function_signature name: (_) @name (type_parameters)? @generics (formal_parameter_list) @parameters) @definition.function @returns
(getter_signature name: (_) @name) @definition.field
(setter_signature name: (_) @name) @definition.setter
([(constructor_signature (identifier) @name . (formal_parameter_list) @parameters)
  (constant_constructor_signature (identifier) @name . (formal_parameter_list) @parameters)
  (factory_constructor_signature (identifier) @name . (formal_parameter_list) @parameters)
  (redirecting_factory_constructor_signature (identifier) @name . (formal_parameter_list) @parameters)] @definition.constructor)
(class_definition [(superclass (type_identifier) @base) (superclass (mixins (type_identifier) @base))
  (interfaces (type_identifier) @base)]) @derived
(mixin_declaration (type_identifier) @base) @derived
(extension_declaration class: (type_identifier) @base) @derived

(formal_parameter_list (formal_parameter [(identifier) @name (_ (identifier) @name .)] .) @parameter.plain)
(formal_parameter_list (optional_formal_parameters "["
  (formal_parameter [(identifier) @name (_ (identifier) @name .)] .) @parameter.plain @optional)) @list
(formal_parameter_list (optional_formal_parameters "{"
  (formal_parameter [(identifier) @name (_ (identifier) @name .)] .) @parameter.keyword @optional)) @list
(optional_formal_parameters "required" . (formal_parameter) @required)
((formal_parameter) @required (#match? @required "\\brequired\\s"))

(import_specification (configurable_uri . (uri) @module @all)) @import
(import_specification (configurable_uri . (uri) @module) "as" . (identifier) @alias) @import @passed_on
(library_export (configurable_uri . (uri) @module @all)) @import
[(part_directive (uri) @module @all) (part_of_directive (uri) @module @all)] @import
