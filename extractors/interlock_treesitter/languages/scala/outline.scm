(package_clause name: (_) @package)
(class_definition name: (_) @name) @definition.class
(class_definition name: (_) @name class_parameters: (_) @fields) @definition.class
(object_definition name: (_) @name) @definition.module
(package_object name: (_) @name) @definition.module
(trait_definition name: (_) @name) @definition.trait
(enum_definition name: (_) @name) @definition.enum
[(simple_enum_case name: (_) @name) (full_enum_case name: (_) @name)] @definition.constant
(type_definition name: (_) @name) @definition.type
(given_definition name: (_) @name) @definition.field
(class_parameter name: (_) @name) @definition.field
(template_body [(val_definition pattern: (identifier) @name) (var_definition pattern: (identifier) @name)
  (val_declaration name: (_) @name) (var_declaration name: (_) @name)] @definition.field)
(compilation_unit (val_definition pattern: (identifier) @name) @definition.variable)
[(function_definition name: (_) @name return_type: (_)? @returns)
 (function_declaration name: (_) @name return_type: (_)? @returns)] @definition.function
[(function_definition name: (_) @name . (type_parameters)? @generics . (parameters) @parameters return_type: (_)? @returns)
 (function_declaration name: (_) @name . (type_parameters)? @generics . (parameters) @parameters return_type: (_)? @returns)] @definition.function
(_ extend: (extends_clause [(type_identifier) (generic_type) (stable_type_identifier)] @base)) @derived

(_ (modifiers (access_modifier "private"))) @private
; The compiler supplies these arguments, and a second list may be all that tells two overloads apart.
(_ [(parameters ["implicit" "using"]) (class_parameters ["implicit" "using"])]) @opaque
(_ (parameters) . (parameters)) @repeatable
(extension_definition (function_definition) @repeatable)

[(parameter name: (_) @name type: (_) @type) (class_parameter name: (_) @name type: (_) @type)] @parameter.plain
(_ name: (_) @name type: (repeated_parameter_type) @type) @parameter.rest @ends_positional
(_ default_value: (_)) @optional

(import_declaration . (identifier) @module (identifier) @module_end . (identifier) @name .) @import @passed_on
(import_declaration . (identifier) @module . (identifier) @name .) @import @passed_on
(import_declaration . (identifier) @module (identifier)? @module_end . [
  (namespace_wildcard) @all
  (namespace_selectors [(identifier) @name (namespace_wildcard) @all (_ name: (_) @name alias: (_) @alias)])
  (as_renamed_identifier name: (_) @name alias: (_) @alias)] .) @import @passed_on
