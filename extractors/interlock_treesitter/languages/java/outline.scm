(package_declaration [(identifier) (scoped_identifier)] @package)
(class_declaration name: (_) @name) @definition.class
(record_declaration name: (_) @name parameters: (_) @fields) @definition.class
(interface_declaration name: (_) @name) @definition.interface
(annotation_type_declaration name: (_) @name) @definition.interface
(enum_declaration name: (_) @name) @definition.enum
(enum_constant name: (_) @name) @definition.constant @public
(method_declaration type_parameters: (_)? @generics type: (_) @returns name: (_) @name parameters: (_) @parameters) @definition.method
(constructor_declaration name: (_) @name parameters: (_) @parameters) @definition.constructor
(annotation_type_element_declaration name: (_) @name) @definition.method @public
(field_declaration declarator: (variable_declarator name: (_) @name)) @definition.field
(constant_declaration declarator: (variable_declarator name: (_) @name)) @definition.field
(record_declaration parameters: (formal_parameters (formal_parameter name: (_) @name) @definition.field @public))
(class_declaration [(superclass (_) @base) (super_interfaces (type_list (_) @base))]) @derived
(interface_declaration (extends_interfaces (type_list (_) @base))) @derived
(enum_declaration (super_interfaces (type_list (_) @base))) @derived

(_ (modifiers ["public" "protected"])) @public
(interface_body (_) @public)

(formal_parameter name: (_) @name) @parameter.plain
(formal_parameter type: (_) @type name: (_) @name !dimensions) @parameter.plain
(spread_parameter (variable_declarator name: (_) @name)) @parameter.rest

(import_declaration (scoped_identifier scope: (_) @module name: (_) @name) . ";") @import
(import_declaration [(identifier) (scoped_identifier)] @module (asterisk) @all) @import
; Static imports of one name may overload each other.
(import_declaration "static" (scoped_identifier scope: (_) @module name: (_) @name) . ";") @import @passed_on
