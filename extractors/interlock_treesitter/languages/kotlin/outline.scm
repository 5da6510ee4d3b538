(package_header (qualified_identifier) @package)
(class_declaration name: (_) @name) @definition.class
(class_declaration name: (_) @name (primary_constructor (class_parameters) @fields)) @definition.class
(object_declaration name: (_) @name) @definition.class
(type_alias type: (_) @name) @definition.type
(enum_entry . (identifier) @name) @definition.constant
(function_declaration (type_parameters)? @generics name: (_) @name (function_value_parameters) @parameters) @definition.function
(function_declaration (type_parameters)? @generics name: (_) @name (function_value_parameters) @parameters ":" . (_) @returns) @definition.function
(secondary_constructor "constructor" @name (function_value_parameters) @parameters) @definition.constructor
(source_file (property_declaration (variable_declaration . (identifier) @name)) @definition.variable)
(class_body (property_declaration (variable_declaration . (identifier) @name)) @definition.field)
(enum_class_body (property_declaration (variable_declaration . (identifier) @name)) @definition.field)
(class_parameter ["val" "var"] . (identifier) @name) @definition.field
(_ (delegation_specifiers (delegation_specifier [(user_type) @base (_ . (user_type) @base)]))) @derived

(_ (modifiers (visibility_modifier "private"))) @private
; An extension's receiver tells it from others of its name, and a library may have more of them.
(function_declaration "." . name: (_)) @repeatable @opaque
(property_declaration "." . (variable_declaration)) @repeatable

(parameter . (identifier) @name . (_) @type) @parameter.plain
(function_value_parameters (parameter) @optional . "=")
(function_value_parameters (parameter_modifiers (parameter_modifier "vararg")) . (parameter . (identifier) @name . (_) @type) @parameter.rest @ends_positional)
(class_parameter (identifier) @name . ":") @parameter.plain
(class_parameter "=") @optional
(class_parameter (modifiers (parameter_modifier "vararg")) (identifier) @name . ":") @parameter.rest @ends_positional

(import (qualified_identifier) @name @path .) @import @passed_on
(import (qualified_identifier) @name @path (identifier) @alias) @import
; The first pattern matches this too, and the one with more captures wins.
(import (qualified_identifier) @module @all "*") @import @passed_on @unbound
