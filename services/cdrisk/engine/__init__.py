"""The one way from facts to risks, which every interface calls. Nothing here does I/O.

decode: items -> facts -> charts -> questions: cases -> predictions -> answers: risks
"""
